cores: all
rerun-incomplete: true
# The Snakefile takes a lock that dies with its process, so a killed build needs no --unlock.
nolock: true
# A rebuilt dataset with the same bytes must not retrain, whatever its size.
max-checksum-file-size: 1000000000000
