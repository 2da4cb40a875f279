"""What tokens cost. A price that is not known is None, never zero."""

from __future__ import annotations

from vhsite.models.meter import Workload
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile, Price

CACHE_WRITE = 1.25
LONG_CACHE_WRITE = 2.0
"""Anthropic's charges for five minutes and for one hour in the cache, as multiples of the input price."""

# Models that genai-prices does not list yet, as the Agent SDK's CLI prices them.
_NEWER = {
    "claude-opus-5-6": Price(input=4, output=20, cache_read=0.2),
    "claude-sonnet-5-6": Price(input=2, output=10, cache_read=0.1),
}
# An OpenAI-compatible endpoint may serve anyone's model, so there the name alone decides.
_SELLERS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google", "openai": None}


def cost(profile: ModelProfile, usage: Usage, long_cache_tokens: int = 0) -> float | None:
    """US dollars for one call. `long_cache_tokens` of its cache writes were kept for an hour."""
    if profile.price is not None:
        return _at(profile.price, profile, usage, long_cache_tokens)
    listed = _listed(profile, usage, long_cache_tokens)
    if listed is None and profile.provider != "bedrock" and (price := _NEWER.get(profile.model)):
        return _at(price, profile, usage, long_cache_tokens)
    return listed


def known(profile: ModelProfile) -> bool:
    return cost(profile, Usage(input_tokens=1)) is not None


def worst_case(profile: ModelProfile, input_tokens: int, output_tokens: int) -> float | None:
    """The most that one call of this size can cost, whatever the cache does."""
    plain = cost(profile, Usage(input_tokens=input_tokens, output_tokens=output_tokens))
    written = cost(profile, Usage(cache_write_tokens=input_tokens, output_tokens=output_tokens))
    return None if plain is None or written is None else max(plain, written)


def cost_range(profile: ModelProfile, workload: Workload) -> tuple[float, float] | None:
    """From the low forecast with the cache at its best, to the high forecast with no cache hit."""
    # Some prices rise with the length of a prompt, so an average call is priced, not the sum of all.
    few, many = (max(calls, 1) for calls in workload.calls)
    each = workload.input_tokens[0] // few
    cached = round(each * workload.cached_share)
    output = workload.output_tokens[0] // few
    low = cost(profile, Usage(input_tokens=each - cached, cache_read_tokens=cached, output_tokens=output))
    each, output = workload.input_tokens[1] // many, workload.output_tokens[1] // many
    if workload.cached_share:
        high = worst_case(profile, each, output)
    else:
        high = cost(profile, Usage(input_tokens=each, output_tokens=output))
    return None if low is None or high is None else (low * few, max(low * few, high * many))


def _at(price: Price, profile: ModelProfile, usage: Usage, long_cache_tokens: int) -> float:
    usual_write = price.input * (1 if profile.provider == "openai" else CACHE_WRITE)
    return (
        usage.input_tokens * price.input
        + usage.output_tokens * price.output
        + usage.cache_read_tokens * (price.input if price.cache_read is None else price.cache_read)
        + (usage.cache_write_tokens - long_cache_tokens)
        * (usual_write if price.cache_write is None else price.cache_write)
        + long_cache_tokens * price.input * LONG_CACHE_WRITE
    ) / 1e6


def _listed(profile: ModelProfile, usage: Usage, long_cache_tokens: int) -> float | None:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.processed_input,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=long_cache_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        found = genai_prices.calc_price(counts, profile.model, provider_id=_SELLERS[profile.provider])
    except LookupError:
        return None
    # Some entries name a model and give no token prices.
    return float(found.total_price) if getattr(found.model_price, "input_mtok", None) is not None else None
