"""The base_gguf rule: safetensors to a 16-bit GGUF, or a link to the GGUF that the user names."""

from pathlib import Path

from shelftune.errors import UserError
from shelftune.export.chat_keys import end_keys
from shelftune.models.chat.catalogue import format_for
from shelftune.models.converted import converted_base
from shelftune.models.families import has_family
from shelftune.models.record import open_original, read_serving
from shelftune.models.to_gguf import ToGguf
from shelftune.runtime.files import replacing
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage


def _link(gguf: Path, base: Path, output: Path) -> None:
    if not gguf.is_file():
        raise UserError(f"{gguf} is gone. Put it back, or delete {base} and run again.")
    with replacing(output) as scratch:
        scratch.symlink_to(gguf)
    say(f"{output} is a link to {gguf}.")


def convert_base(base: Path, output: Path) -> None:
    if named := read_serving(base).gguf:
        _link(Path(named), base, output)
        return
    checkpoint = open_original(base)
    if not has_family(checkpoint.config):
        _link(converted_base(checkpoint), base, output)
        return
    keys = end_keys(checkpoint.folder, format_for(checkpoint))
    if checkpoint.chat_template:
        keys["tokenizer.chat_template"] = checkpoint.chat_template
    ToGguf(checkpoint).write(output, keys)
    say(f"Converted the base to {output}.")


if __name__ == "__main__":
    run_stage(convert_base)
