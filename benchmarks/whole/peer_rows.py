"""The functions of `numpy_rows.py` for a whole matrix, as the users of torch and of JAX would write them."""

from collections.abc import Callable
from typing import Any

EPSILON, PERCENT = 1e-6, 5


def in_torch(torch: Any) -> dict[str, Callable[..., Any]]:
    def positions(x: Any) -> Any:
        return torch.arange(x.shape[1], device=x.device)

    def softmax(x: Any) -> Any:
        return x.softmax(1)

    def rms_norm(x: Any, weight: Any) -> Any:
        return torch.nn.functional.rms_norm(x, weight.shape, weight, EPSILON)

    def zscore(x: Any) -> Any:
        deviation, mean = torch.std_mean(x, 1, correction=0, keepdim=True)
        return (x - mean) / deviation

    def nan_anomaly(x: Any) -> Any:
        d = x - x.nanmean(1, keepdim=True)
        return d / (d.square().nansum(1, keepdim=True) / ((~x.isnan()).sum(1, keepdim=True) - 1)).sqrt()

    def pearson_r(a: Any, b: Any) -> Any:
        da, db = a - a.mean(1, keepdim=True), b - b.mean(1, keepdim=True)
        return (da * db).sum(1) / (da.square().sum(1) * db.square().sum(1)).sqrt()

    def ffill(x: Any) -> Any:
        return x.gather(1, torch.where(x.isnan(), 0, positions(x)).cummax(1).values)

    def mad(x: Any) -> Any:
        """torch's median is the lower of the two middle elements, which is less work than NumPy's."""
        return (x - x.median(1, keepdim=True).values).abs().median(1).values

    def winsorize(x: Any) -> Any:
        """It interpolates by itself, since `torch.quantile` refuses so large an input."""
        ordered, places = x.sort(1).values, [q / 100 * (x.shape[1] - 1) for q in (PERCENT, 100 - PERCENT)]
        return x.clamp(
            *(ordered[:, int(at), None].lerp(ordered[:, int(at) + 1, None], at % 1) for at in places)
        )

    def sparsemax(x: Any) -> Any:
        falling = x.sort(1, descending=True).values
        excess = falling.cumsum(1) - 1
        support = (falling * (positions(x) + 1) > excess).sum(1, keepdim=True)
        return (x - excess.gather(1, support - 1) / support).clamp(min=0)

    def rank(x: Any) -> Any:
        counts = (positions(x) + 1).double().expand(x.shape)
        return torch.empty_like(x, dtype=torch.float64).scatter_(1, x.argsort(dim=1, stable=True), counts)

    functions = softmax, rms_norm, zscore, nan_anomaly, pearson_r, ffill, mad, winsorize, sparsemax, rank
    return {function.__name__: function for function in functions}


def in_jax(jax: Any) -> dict[str, Callable[..., Any]]:
    """JAX has no float64 by default, so its `rank` writes half as many bytes as the others."""
    jnp = jax.numpy

    def rms_norm(x: Any, weight: Any) -> Any:
        return x * jax.lax.rsqrt((x * x).mean(1, keepdims=True) + EPSILON) * weight

    def zscore(x: Any) -> Any:
        return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)

    def nan_anomaly(x: Any) -> Any:
        return (x - jnp.nanmean(x, 1, keepdims=True)) / jnp.nanstd(x, 1, ddof=1, keepdims=True)

    def pearson_r(a: Any, b: Any) -> Any:
        da, db = a - a.mean(1, keepdims=True), b - b.mean(1, keepdims=True)
        return (da * db).sum(1) / jnp.sqrt((da**2).sum(1) * (db**2).sum(1))

    def ffill(x: Any) -> Any:
        return jnp.take_along_axis(
            x, jax.lax.cummax(jnp.where(jnp.isnan(x), 0, jnp.arange(x.shape[1])), 1), 1
        )

    def mad(x: Any) -> Any:
        return jnp.median(jnp.abs(x - jnp.median(x, 1, keepdims=True)), 1)

    def winsorize(x: Any) -> Any:
        return jnp.clip(x, *jnp.percentile(x, jnp.array([PERCENT, 100 - PERCENT]), 1, keepdims=True))

    def sparsemax(x: Any) -> Any:
        falling = jnp.sort(x, 1, stable=False, descending=True)
        excess = falling.cumsum(1) - 1
        support = (falling * jnp.arange(1, x.shape[1] + 1) > excess).sum(1, keepdims=True)
        return jnp.maximum(x - jnp.take_along_axis(excess, support - 1, 1) / support, 0)

    def rank(x: Any) -> Any:
        counts = jnp.broadcast_to(jnp.arange(1.0, x.shape[1] + 1), x.shape)
        return jnp.put_along_axis(jnp.empty_like(x), jnp.argsort(x, 1), counts, 1, inplace=False)

    functions = (
        jax.nn.softmax,
        rms_norm,
        zscore,
        nan_anomaly,
        pearson_r,
        ffill,
        mad,
        winsorize,
        sparsemax,
        rank,
    )
    return {function.__name__: function for function in functions}
