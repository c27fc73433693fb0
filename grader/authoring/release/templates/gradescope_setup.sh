#!/usr/bin/env bash
# Installs the grader under /autograder/numgrader. Gradescope's harness needs the image's own Python as it is.
set -euo pipefail
umask 022 # students' code runs as another user, who has to read Python

root=$(cd "${AUTOGRADER_DIR:-/autograder}" && pwd)
home=$root/numgrader
rm -rf "$home"
mkdir -p "$home/tmp"
cd "$home"
export TMPDIR=$home/tmp PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
unset PYTHONPATH

# The minor version that the assignment was released with, which students were asked to use.
if python3 -c 'import sys, ensurepip; sys.exit("%d.%d" % sys.version_info[:2] != "<< python >>")' 2> /dev/null; then
  python3 -m venv python
else
  if ! python3 -m pip --version > /dev/null 2>&1; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-upgrade python3-pip
  fi
  python3 -m pip install --quiet --only-binary :all: --target tmp/tools 'py-rattler>=0.28,<0.31'
  PYTHONPATH=tmp/tools python3 -B "$root/source/conda_forge.py" "$home/python" "$home/tmp/cache" "python=<< python >>" pip
fi

python/bin/python -I -m pip install --quiet "$root"/source/install/*.whl -r "$root/source/install/requirements.txt"
# A broken assignment or a missing package fails the build, and not each student's run.
python/bin/python -I -m grader gradescope "<< name >>" "$root" --rehearse
rm -rf tmp
