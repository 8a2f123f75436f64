"""The checks on a served model. Most of them would fail on the untouched base."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from shelftune.models.chat.messages import Conversation, call_message, message, tool
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.ollama.client import THINKING_TOKENS, Client, Refusal, Reply
from shelftune.publish import asking
from shelftune.publish.asking import GREEDY
from shelftune.publish.finding import Check, Outcome
from shelftune.publish.standard import Reference, Standard
from shelftune.publish.tool_use import call_cases, calls_tools
from shelftune.runtime.progress import progress
from shelftune.train.held_out_calls import SYSTEM, TAUGHT_IN_TRIAL

# The error must also be under this share of the distance to the base. Rounding adds to both, and
# brings a correct QLoRA export to a half. For the base or a scrambled adapter it is over 1.
MAX_ERROR_SHARE = 0.75
TRIAL_CASES = 12

# Together, these conversations take every branch of the template, with digits, spaces and accents.
_PLAIN_TOOL = tool(
    "calc_total",
    "Compute the total for a quantity and a price",
    {"quantity": {"type": "number"}, "price": {"type": "number"}},
)
_VARIED_TOOL = tool(
    "plan_visit",
    "Plan a visit",
    {
        "site": {"type": "string", "description": "Where", "enum": ["café", "R&D"]},
        "days": {"type": "array", "items": {"type": "integer"}},
        "note": {"type": ["string", "null"]},
    },
    optional=["note"],
)
CONVERSATIONS = [
    Conversation([message("user", "What is 1234.50 less 7%?")]),
    Conversation(
        [SYSTEM, message("user", "Compute total for quantity=3 price=4. Use tool.")], [_PLAIN_TOOL]
    ),
    Conversation(
        [
            message("system", "Be brief."),
            message("user", "Hello."),
            message("assistant", "Hello!"),
            message("user", "Plan the  café – on days 12 and 30.\n\nThanks"),
            call_message("plan_visit", {"site": "R&D", "days": [12, 30]}),
            message("tool", '{"ok": true}') | {"tool_name": "plan_visit"},
        ],
        [_VARIED_TOOL, _PLAIN_TOOL],
    ),
]


def _letters(text: str) -> str:
    """Only letters and digits, since templates quote and space a call in different ways."""
    return "".join(filter(str.isalnum, text))


def _unspaced(text: str) -> str:
    return "".join(text.split())


@dataclass(frozen=True)
class Verifier:
    ollama: Client
    model: str
    system: str
    tokenizer: ChatTokenizer
    standard: Standard
    own_template: bool = True
    """False if the template is inherited from the Ollama model that the base came from."""
    trial: bool = False

    def run(self, require_tools: bool) -> list[Check]:
        wanted: list[tuple[Callable[[], Outcome], bool]] = [
            (self.listed, True),
            (self.lists_tools, require_tools),
            (self.answers_and_stops, True),
            (self.same_log_probabilities, True),
            # A trial's few steps may change less than quantization does.
            *([(self.survives_rounding, not self.trial)] if self.standard.recorded else []),
            (self.calls_tool, require_tools),
            # Asked last: Ollama 0.13 can leak the token of a one-token reply into the next reply.
            (self.same_prompts, True),
            (self.same_weights, True),
        ]
        checks = []
        with progress("Checking the served model", len(wanted), "checks") as task:
            for check, required in wanted:
                try:
                    passed, detail, figures = check()
                except Refusal as refusal:
                    passed, detail, figures = False, f"Ollama said: {refusal.reason}", {}
                checks.append(Check(check.__name__, passed, required, detail, figures))
                task.advance()
        return checks

    def _chat(self, chat: Conversation, tokens: int, **more: Any) -> Reply:
        thinks = tokens > 1 and self.tokenizer.chat.skips
        options = GREEDY | {"num_predict": THINKING_TOKENS if thinks else tokens}
        body = {"model": self.model, "messages": chat.messages, "tools": chat.tools}
        return self.ollama.ask("chat", **body, options=options, **more)

    def listed(self) -> Outcome:
        digest = self.ollama.digest_of(self.model)
        return bool(digest), f"it is {'' if digest else 'not '}listed", {"digest": digest}

    def lists_tools(self) -> Outcome:
        listed = (self.ollama.show(self.model) or {}).get("capabilities", [])
        wanted = {"tools", "thinking"} if self.tokenizer.chat.skips else {"tools"}
        return wanted <= set(listed), f"it lists {', '.join(listed)}", {"capabilities": listed}

    def answers_and_stops(self) -> Outcome:
        question = "Say hello in one short sentence."
        reply = self._chat(Conversation([message("user", question)]), 512)
        answer, stopped = reply["message"]["content"], reply.get("done_reason") == "stop"
        detail = f"it said {answer[:80]!r} and {'stopped' if stopped else 'did not stop'}"
        figures = {"question": question, "answer": answer, "done_reason": reply.get("done_reason")}
        return stopped and bool(answer.strip()), detail, figures

    def same_prompts(self) -> Outcome:
        """Compare Ollama's prompts and token counts with those of the adapter's chat format."""
        counts = []
        for chat in CONVERSATIONS:
            has_system = chat.messages[0]["role"] == "system" or not self.system
            messages = [*([] if has_system else [message("system", self.system)]), *chat.messages]
            trained = self.tokenizer.chat.render(messages, chat.tools)
            reply = self._chat(chat, 1, _debug_render_only=True)
            served = reply.get("_debug_info", {}).get("rendered_template", "")
            if not self.own_template and self._ends_alike(chat, served, trained):
                trained = served
            if served != trained:
                at = len(os.path.commonprefix([served, trained]))  # noqa: RUF071
                detail = f"Ollama renders {served[at:][:40]!r} for training's {trained[at:][:40]!r}"
                return False, detail, {"served": served, "trained": trained}
            expected = len(self.tokenizer.start + self.tokenizer.rendered(trained))
            counted = self._chat(chat, 1).get("prompt_eval_count")
            if counted != expected:
                detail = f"Ollama counts {counted} tokens where training counts {expected}"
                return False, detail, {"prompt": trained}
            counts.append(counted)
        figures = {"token_counts": counts}
        if self.own_template:
            return True, "prompts and token counts equal training's", figures
        detail = (
            "the inherited template's questions and token counts equal training's, and it shows a "
            "call and its result; how it words those, the tools and the system message is its own, "
            "and was not compared"
        )
        return True, detail, figures

    def _ends_alike(self, chat: Conversation, served: str, trained: str) -> bool:
        """Compare only the end: an inherited template words its system message and tools itself.

        What follows a user's question, up to where the answer starts, must still be training's.
        Where a call and its result follow, they must be there in order, before the answer's start.
        """
        question = next(m["content"] for m in reversed(chat.messages) if m["role"] == "user")
        if question not in served:
            return False
        ours, theirs = (_unspaced(text.rpartition(question)[2]) for text in (trained, served))
        if chat.messages[-1]["role"] == "user":
            return theirs.startswith(ours)
        called, result = chat.messages[-2]["tool_calls"][0]["function"], chat.messages[-1]
        before, shown, after = _letters(theirs).rpartition(_letters(result["content"]))
        parts = [called["name"], *called["arguments"], *called["arguments"].values()]
        # Go's JSON writes & as an escape.
        before = before.replace("u0026", "")
        closed = self.tokenizer.chat.render(chat.messages, chat.tools, prompt=False)
        opening = self.tokenizer.chat.render(chat.messages, chat.tools).removeprefix(closed)
        return (
            bool(shown)
            and all(_letters(str(part)) in before for part in parts)
            and _letters(opening) in after
        )

    def same_weights(self) -> Outcome:
        return self.standard.weights

    def same_log_probabilities(self) -> Outcome:
        whose = "those its weights should give" if self.standard.recorded else "the trained model's"
        return self._near(self.standard.reference, whose)

    def survives_rounding(self) -> Outcome:
        """Correctly quantized weights may still be too coarse to keep the fine-tuning."""
        assert self.standard.recorded
        return self._near(self.standard.recorded, "training's own")

    def _near(self, reference: Reference, whose: str) -> Outcome:
        # An adapter that does not say which probes are chats is checked on those that it has.
        if all(probe.chat is False for probe in reference.probes):
            return False, "training recorded no reference values for a chat prompt", {}
        to_trained, to_base, ended = [], [], 0
        for probe in reference.probes:
            # Ollama holds back text that may begin a stop string, with its log-probabilities.
            reply = self.ollama.ask(
                "generate",
                model=self.model,
                prompt=probe.prompt,
                raw=True,
                logprobs=True,
                top_logprobs=20,
                options=GREEDY | {"num_predict": 3, "stop": []},
            )
            if reply.get("prompt_eval_count") != probe.token_count:
                detail = f"Ollama counts {reply.get('prompt_eval_count')} tokens where training "
                return False, f"{detail}counts {probe.token_count}", {"prompt": probe.prompt}
            if not reply.get("logprobs"):
                ended += 1
                continue
            top = reply["logprobs"][0]["top_logprobs"]
            served = {entry["token"]: entry["logprob"] for entry in reversed(top)}
            for token, trained, base in zip(probe.tokens, probe.trained, probe.base, strict=True):
                # Of a token outside the top 20, only an upper bound is known.
                floor = top[-1]["logprob"]
                to_trained.append(abs(served.get(token, min(floor, trained)) - trained))
                to_base.append(abs(served.get(token, min(floor, base)) - base))
        if not to_trained:
            return False, "it ends every text that the trained model continues", {}
        error, distance = fmean(to_trained), fmean(to_base)
        detail = (
            f"log-probabilities are {error:.3f} from {whose} (at most "
            f"{reference.tolerance}) and {distance:.3f} from the base's"
        )
        figures = {
            "error_to_trained": error,
            "error_to_base": distance,
            "tolerance": reference.tolerance,
            "values": len(to_trained),
        }
        if ended:
            return (
                False,
                f"it ends {ended} texts that the trained model continues; {detail}",
                figures,
            )
        return error <= reference.tolerance and error < MAX_ERROR_SHARE * distance, detail, figures

    def calls_tool(self) -> Outcome:
        """Half must be right. `keeps_skills` holds a base that already calls tools to more."""
        cases = call_cases()[:TRIAL_CASES] if self.trial else call_cases()
        with asking.served(self.ollama, self.model) as model:
            return calls_tools(model, cases, TAUGHT_IN_TRIAL if self.trial else len(cases) // 2)
