cores: all
# Each stage's own record says whether it is stale or unfinished. See docs/architecture.md.
rerun-triggers: mtime
ignore-incomplete: true
# The Snakefile takes a lock that dies with its process, so a killed build needs no --unlock.
nolock: true
