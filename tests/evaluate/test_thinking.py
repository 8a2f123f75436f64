from shelftune.evaluate.knowledge import recall, recall_after_thinking
from shelftune.evaluate.questions import Question
from shelftune.publish.asking import Respondent


def test_recall_is_measured_with_thinking_off_and_on():
    def ask(_, request):
        has_room = request["think"] and request["options"]["num_predict"] == 2000
        said = {"content": "Basalt.", "thinking": "Hm."} if has_room else {"content": "Flint."}
        return {"message": said, "done_reason": "stop"}

    model, question = Respondent(ask, 2000), Question("What is the mascot called?", ("Basalt",))
    assert recall_after_thinking(model, question).right and not recall(model, question).right
