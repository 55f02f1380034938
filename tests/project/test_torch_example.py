"""The cross-entropy operator against torch's own, in float64."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from examples.torch_cross_entropy import cross_entropy  # noqa: E402

pytestmark = pytest.mark.default_compiler
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

RELATIVE_ERRORS = {torch.float32: 2e-5, torch.bfloat16: 2**-8 + 1e-4}


def batch(count=37, classes=1000, dtype=torch.bfloat16, seed=0):
    """Logits, labels, and a gradient for each loss."""
    torch.manual_seed(seed)
    logits = (2 * torch.randn(count, classes, device=DEVICE)).to(dtype)
    return logits, torch.randint(classes, (count,), device=DEVICE), torch.randn(count, device=DEVICE)


def losses_and_gradient(function, logits, labels, upstream, **options):
    logits = logits.detach().requires_grad_()
    losses = function(logits, labels, **options)
    return losses.detach(), *torch.autograd.grad(losses, logits, upstream)


def assert_like_torch(found, logits, labels, upstream):
    exact = logits.double(), labels.long(), upstream.double()
    losses, gradient = losses_and_gradient(torch.nn.functional.cross_entropy, *exact, reduction="none")
    assert (found[0].dtype, found[1].dtype) == (torch.float32, logits.dtype)
    torch.testing.assert_close(found[0].double(), losses, rtol=1e-5, atol=1e-5)
    torch.testing.assert_close(found[1].double(), gradient, rtol=RELATIVE_ERRORS[logits.dtype], atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("classes", [1000, 32000])
def test_losses_and_gradient(dtype, classes):
    inputs = batch(count=5, classes=classes, dtype=dtype)
    assert_like_torch(losses_and_gradient(cross_entropy, *inputs), *inputs)


def test_strided_logits_and_int32_labels():
    logits, labels, upstream = batch(classes=2001)
    inputs = logits[:, 1::2], (labels % 1000).int(), upstream
    assert_like_torch(losses_and_gradient(cross_entropy, *inputs), *inputs)


def test_an_empty_batch():
    inputs = batch(count=0)
    assert_like_torch(losses_and_gradient(cross_entropy, *inputs), *inputs)


def test_a_retained_graph_gives_the_same_gradient_again():
    logits, labels, _ = batch()
    loss = cross_entropy(logits.requires_grad_(), labels).mean()
    first = torch.autograd.grad(loss, logits, retain_graph=True)[0].clone()
    assert first.any()
    assert torch.equal(torch.autograd.grad(loss, logits)[0], first)


@pytest.mark.gpu
def test_it_follows_earlier_work_on_a_side_stream():
    logits, labels, upstream = batch()
    late = torch.zeros_like(logits)
    cross_entropy(late, labels)  # Compiling would outlast the delay below.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        late.copy_(logits)
        found = losses_and_gradient(cross_entropy, late, labels, upstream, check_labels=False)
    torch.cuda.synchronize()
    assert_like_torch(found, logits, labels, upstream)


@pytest.mark.gpu
def test_a_cuda_graph_captures_it():
    """A capture fails on any wait, and misses a launch on any stream but the current one."""
    logits, labels, _ = batch()
    cross_entropy(logits, labels)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        losses = cross_entropy(logits, labels, check_labels=False)
    logits.copy_(batch(seed=1)[0])
    graph.replay()
    expected = torch.nn.functional.cross_entropy(logits.double(), labels, reduction="none")
    torch.testing.assert_close(losses.double(), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize("step", [1, 2])
def test_it_allocates_one_gradient_and_no_copy(step):
    logits, labels, upstream = batch(count=512, classes=8000 * step)
    logits, labels = logits[:, ::step].detach().requires_grad_(), labels % 8000

    def gradients_allocated(work):
        before = torch.cuda.memory_stats()["requested_bytes.all.allocated"]
        result = work()
        return result, (torch.cuda.memory_stats()["requested_bytes.all.allocated"] - before) / logits.nbytes

    losses, forward = gradients_allocated(lambda: cross_entropy(logits, labels))
    _, backward = gradients_allocated(lambda: torch.autograd.grad(losses, logits, upstream))
    assert (forward, backward) == pytest.approx((0, 1), abs=0.01)


LOGITS, LABELS = torch.zeros(2, 3), torch.tensor([0, 2])


@pytest.mark.host
@pytest.mark.parametrize(
    ("logits", "labels", "error", "message"),
    [
        (np.zeros((2, 3)), LABELS, TypeError, "two tensors, not ndarray and Tensor"),
        (LOGITS.half(), LABELS, ValueError, "float32 or bfloat16, not torch.float16"),
        (LOGITS[0], LABELS, ValueError, r"shape \(3,\)"),
        (LOGITS[:, :0], LABELS, ValueError, r"shape \(2, 0\)"),
        (LOGITS, LABELS[:1], ValueError, "for each of 2 rows"),
        (LOGITS, LABELS.float(), ValueError, "int32 or int64 label"),
        (LOGITS, LABELS + 1, ValueError, "from 0 to 2, and one is 3"),
        (LOGITS, LABELS - 100, ValueError, "one is -100"),
    ],
)
def test_bad_input(logits, labels, error, message):
    with pytest.raises(error, match=message):
        cross_entropy(logits, labels)
