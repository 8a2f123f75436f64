# Runs on the GPU box: sets up a Python for the GPU rules, or checks the one that the user names.
# Reads PYTHON, MANAGED (1 if it is ours to set up), CODE and TORCH_INDEX.
set -u
fail() { echo "Error: $*"; exit 1; }

if [ "$MANAGED" = 1 ] && [ ! -e "${PYTHON%/bin/python}/complete" ]; then
    venv=${PYTHON%/bin/python}
    echo "Setting up $venv, which takes some minutes the first time."
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "The box's python3 is older than 3.11. Name another in ssh.python."
    python3 -m venv "$venv" || fail "python3 -m venv failed on the box. Install python3-venv."
    index=$(python3 -I "$CODE/shelftune/runtime/driver.py" index "$TORCH_INDEX") || exit 1
    install() { "$PYTHON" -m pip install -q --disable-pip-version-check "$@"; }
    # torch's own indexes lack some of the pinned versions, which the second step corrects.
    { [ -z "$index" ] || install --index-url "$index" "$(grep '^torch==' "$CODE/python.txt")"; } &&
        install -c "$CODE/python.txt" -r "$CODE/worker.txt" &&
        install --no-deps -c "$CODE/python.txt" -r "$CODE/kernels.txt" ||
        fail "pip failed on the box, for the reason above. Fix that, and run again."
    : > "$venv/complete"
fi

"$PYTHON" - "$CODE/worker.txt" <<'CHECK' || exit 1
import sys
from importlib import metadata

have = {(d.metadata["Name"] or "").lower().replace("_", "-") for d in metadata.distributions()}
wanted = [line.strip() for line in open(sys.argv[1]) if line[0].isalpha()]
if missing := [name for name in wanted if name not in have]:
    print(f"Error: {sys.executable} on the box lacks {', '.join(missing)}. Install what")
    sys.exit("envs/worker.txt lists, or remove `ssh.python` to have it set up.")
CHECK
