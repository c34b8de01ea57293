# shellcheck shell=bash
# Sourced by the suite. Installs llama.cpp, Ollama and a small model under target/ci-tools/model, and exports their paths.

tools=$(realpath -m target/ci-tools/model)
LLAMA_SERVER=$tools/llama-9222/bin/llama-server
OLLAMA=$tools/ollama-0.24.0/bin/ollama
MODEL=$tools/smollm2-135m.gguf
export LLAMA_SERVER OLLAMA MODEL

mkdir -p "$tools"
if [[ ! -x $LLAMA_SERVER ]]; then
  command -v micromamba >/dev/null || { echo "This suite needs micromamba, to install llama.cpp from conda-forge." >&2; exit 1; }
  micromamba create -q -y -p "$tools/llama-9222" -c conda-forge 'llama.cpp=9222=cpu*'
fi
if [[ ! -x $OLLAMA ]]; then
  micromamba create -q -y -p "$tools/ollama-0.24.0" -c conda-forge 'ollama=0.24.0=cpu*'
fi
if [[ ! -f $MODEL ]]; then
  python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install -q -r tests/model/requirements.txt
  HF_HOME=$tools/hub "$tools/venv/bin/python" -B tests/model/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct "$MODEL"
fi
