import pytest
import torch

from shelftune.train.loss import LogProbabilities


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_log_probabilities_equal_those_of_float32_logits(dtype):
    """Ids repeat, and in the first row one token has nearly all the probability."""
    torch.manual_seed(0)
    logits = (3 * torch.randn(6, 5000)).to(dtype)
    logits[0, 7] = 20
    ids = torch.cat([logits.argmax(1, keepdim=True), logits.topk(8).indices], 1)
    ids[-1, 1:] = 0
    grad = torch.randn(ids.shape)
    grad[0, 1:] = 0
    wide, narrow = logits.float().clone().requires_grad_(), logits.clone().requires_grad_()
    (expected := wide.log_softmax(-1).gather(1, ids)).backward(grad)
    (found := LogProbabilities.apply(narrow, ids)).backward(grad)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-3)
    assert found[0, 0].item() == pytest.approx(expected[0, 0].item(), rel=0.01)
    assert ((narrow.grad - wide.grad).norm(dim=1) < 0.01 * wide.grad.norm(dim=1)).all()
