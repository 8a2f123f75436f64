# On the GPU box, in a copy of this folder: docker compose -f worker.compose.yaml up -d --build
services:
  worker:
    container_name: shelftune-worker
    build:
      context: .
      dockerfile: worker.Dockerfile
    init: true
    restart: unless-stopped
    network_mode: host  # so that it reaches the Ollama on the box's loopback
    shm_size: 2gb
    volumes:
      - work:/work
      # For `base.ollama`, show Ollama's store at the path that Ollama itself knows it by:
      # - /mnt/pool/ollama:/root/.ollama:ro
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
volumes:
  work:
