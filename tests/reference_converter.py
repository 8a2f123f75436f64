"""llama.cpp's converter, unchanged but for one thing, on several models in one process.

reference_converter.py {FOLDER: PRE}   writes FOLDER.gguf

It knows a byte-level tokenizer by a hash of what it cuts, so a made-up one is named by PRE.
"""

import json
import sys
from pathlib import Path

import conversion
import gguf
import torch

for folder, pre in json.loads(sys.argv[1]).items():
    settings = conversion.ModelBase.load_hparams(Path(folder), False)
    architecture = conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
    kind = conversion.get_model_class(architecture)
    kind.no_mtp = True
    with torch.inference_mode():
        model = kind(Path(folder), gguf.LlamaFileType.MOSTLY_F16, Path(f"{folder}.gguf"))
        if pre:
            model.get_vocab_base_pre = lambda _, pre=pre: pre
        model.write()
