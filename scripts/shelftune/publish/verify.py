"""The checks on a new model, and the advice that stops the build if one fails."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.record import open_original, read_serving
from shelftune.ollama.client import Client, Refusal
from shelftune.publish.asking import respondent, served, served_base
from shelftune.publish.cases import format_reply
from shelftune.publish.definition import Definition, folder_of
from shelftune.publish.finding import FAILED, Check, Outcome
from shelftune.publish.owner import claim_folder
from shelftune.publish.predictions import examine_file, same_predictions
from shelftune.publish.prompts import same_prompts
from shelftune.publish.release import check_server, staged
from shelftune.publish.skills import calls_tool, keeps_skills, keeps_thinking
from shelftune.runtime.files import write_json
from shelftune.runtime.progress import progress, say

HELLO_TOKENS = 512
SERVER = "Check the Ollama server's log and version."
# One fault makes later checks fail too, so only the advice for the first failed check is given.
ADVICE = {
    "same_weights": "The file does not hold what was trained. Export again with: snakemake "
    "--forcerun base_gguf lora_gguf merge\nIf `base.gguf` or `base.ollama` is quantized, remove "
    "`export.quantize`: quantizing such a base again loses the update.",
    "same_log_probabilities": "The served model does not compute what the trained one does, or "
    "training changed almost nothing. Remove `export.quantize` if it is set, or export again "
    "with: shelftune run --forcerun base_gguf",
    "survives_rounding": "The export is right, but quantization erased most of the fine-tuning. "
    "Give `export.quantize` or `train.quant` more bits, or train longer.",
    "answers_and_stops": "Lower `train.learning_rate` or `train.epochs`, or raise "
    "`train.general_rows`.",
    "listed": SERVER,
    "lists_tools": SERVER,
    "same_prompts": SERVER,
    "calls_tool": "Train longer on tool use (`train.tool_rows`, no `train.max_steps`), or accept "
    "a model that cannot call tools with `ollama.require_tools: false`.",
    "keeps_thinking": "Raise `train.general_rows`, which also sets the number of thinking rows. To "
    "publish this model anyway, set `ollama.accept_worse: true`.",
    "keeps_skills": "Raise `train.fresh_rehearsal` or `train.tool_rows`, or lower "
    "`train.learning_rate`. To publish this model anyway, set `ollama.accept_worse: true`.",
}


def _listed(ollama: Client, model: str) -> Outcome:
    digest = ollama.digest_of(model)
    return bool(digest), f"it is {'' if digest else 'not '}listed", {"digest": digest}


def _lists_tools(ollama: Client, model: str, thinks: bool) -> Outcome:
    listed = (ollama.show(model) or {}).get("capabilities", [])
    wanted = {"tools", "thinking"} if thinks else {"tools"}
    return wanted <= set(listed), f"it lists {', '.join(listed)}", {"capabilities": listed}


def _answers_and_stops(ollama: Client, model: str) -> Outcome:
    question = "Say hello in one short sentence."
    said = respondent(ollama, model).send({"messages": [message("user", question)]}, HELLO_TOKENS)
    detail = (
        f"it said {format_reply(said)[:80]!r} and {'stopped' if said.stopped else 'did not stop'}"
    )
    reason = "stop" if said.stopped else "length"
    figures = {"question": question, "answer": said.text, "done_reason": reason}
    return said.stopped and bool(said.text), detail, figures


@contextmanager
def checked(
    ollama: Client,
    config: Config,
    gguf: Path,
    base_gguf: Path,
    adapter: Path,
    base: Path,
    trial: bool = False,
) -> Iterator[tuple[Definition, str, list[Check]]]:
    """Serve the model under the staging tag, which is yielded, and run the checks on it."""
    chat, inherited = ChatFormat.load(adapter), read_serving(base).inherited
    definition = Definition.of(config, chat, inherited, claim_folder().folder, open_original(base))
    tokenizer = ChatTokenizer(adapter, chat)
    check_server(ollama, config.name, config.ollama.overwrite)
    weights, references = examine_file(gguf, adapter, base, config.export.quantize, tokenizer)
    tests: dict[str, Callable[[Client, str], Outcome]] = {
        "listed": _listed,
        "lists_tools": partial(_lists_tools, thinks=bool(chat.skips)),
        "answers_and_stops": _answers_and_stops,
        **{name: partial(same_predictions, reference) for name, reference in references.items()},
        "calls_tool": partial(calls_tool, trial=trial),
        # Asked last: Ollama 0.13 can leak the token of a one-token reply into the next reply.
        "same_prompts": partial(same_prompts, tokenizer, config.system, bool(inherited.template)),
        "same_weights": lambda *_: weights,
    }
    waived = [] if config.ollama.require_tools else ["lists_tools", "calls_tool"]
    # A trial's few steps may change less than quantization does.
    waived += ["survives_rounding"] if trial else []
    checks = []
    with staged(ollama, definition, gguf) as staging:
        with progress("Checking the served model", len(tests), "checks") as task:
            for name, test in tests.items():
                try:
                    passed, detail, figures = test(ollama, staging)
                except Refusal as refusal:
                    passed, detail, figures = False, f"Ollama said: {refusal.reason}", {}
                checks.append(Check(name, passed, name not in waived, detail, figures))
                task.advance()
        if not trial and all(check.passed for check in checks if check.required):
            required = not config.ollama.accept_worse
            if chat.skips:
                old = partial(served_base, ollama, definition, base_gguf, staging)
                passed, detail, figures = keeps_thinking(partial(served, ollama, staging), old)
                checks.append(Check("keeps_thinking", passed, required, detail, figures))
            passed, detail, figures = keeps_skills(ollama, definition, staging, base_gguf)
            checks.append(Check("keeps_skills", passed, required, detail, figures))
        # The checks take minutes, during which another folder may have used the same name.
        check_server(ollama, config.name, config.ollama.overwrite)
        if folder_of(ollama.show(staging) or {}) != definition.folder:
            raise UserError(
                f"Another folder is publishing {config.name} too. Choose another `name` in "
                "config.yaml, and run again."
            )
        yield definition, staging, checks


def stop_if_failed(
    checks: Sequence[Check],
    record: dict[str, Any],
    report: Path,
    headline: str,
    advice: Mapping[str, str] = ADVICE,
) -> dict[str, Any]:
    """Print the checks. Returns `record` with their results, for the caller to save as `report`."""
    say("\n".join(check.line() for check in checks))
    failed = {check.name: check.detail for check in checks if check.required and not check.passed}
    record = record | {"passed": not failed, "checks": [asdict(check) for check in checks]}
    failed_report = report.with_suffix(FAILED)
    if failed:
        write_json(failed_report, record)
        listing = "".join(f"\n  {name}: {detail}" for name, detail in failed.items())
        first = next(advice[name] for name in advice if name in failed)
        raise UserError(f"{headline}:{listing}\n{first}\nThe figures are in {failed_report}.")
    failed_report.unlink(missing_ok=True)
    return record
