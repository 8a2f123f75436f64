cores: all
rerun-incomplete: true
# The Snakefile takes a lock that dies with its process, so a killed build needs no --unlock.
nolock: true
# Snakemake's checksums stand in for our records if .shelftune/ is lost, whatever a file's size.
max-checksum-file-size: 1000000000000
