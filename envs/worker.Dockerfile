# The GPU worker for profiles/ssh. See docs/ssh.md.
# torch's wheels bring CUDA with them, and the NVIDIA container runtime brings the driver.
FROM python:3.11-slim-bookworm
# Triton compiles its launcher with gcc.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev rsync \
    && rm -rf /var/lib/apt/lists/*
COPY python.txt worker.txt kernels.txt /pins/
# An image is built without the card. docs/install.md says which index suits yours.
ARG TORCH_INDEX=https://pypi.org/simple
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" "$(grep '^torch==' /pins/python.txt)" \
    && pip install --no-cache-dir -c /pins/python.txt -r /pins/worker.txt \
    && pip install --no-cache-dir --no-deps -c /pins/python.txt -r /pins/kernels.txt
WORKDIR /work
CMD ["sleep", "infinity"]
