# How the Snakemake workflow catalog shows shelftune. Its Python package must be installed first.
usage:
  mandatory-flags:
    desc: Install with `make install`, and put books in eBooks/. With none, the sample is built.
    flags: --cores all
  software-stack-deployment:
    conda: false  # The rules run in the Python that runs Snakemake.
    apptainer: false
    apptainer+conda: false
  report: false
