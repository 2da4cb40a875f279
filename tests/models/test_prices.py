import pytest

from vhsite.models import prices
from vhsite.models.meter import Workload
from vhsite.store.base import Usage
from vhsite.store.experiment import ModelProfile, Price

USAGE = Usage(input_tokens=1000, cache_write_tokens=2000, cache_read_tokens=10_000, output_tokens=500)


@pytest.mark.parametrize(
    ("model", "millionths"),
    [("claude-sonnet-5-6", 13_000), ("claude-opus-5-6", 26_000), ("claude-sonnet-4-6", 21_000)],
)
def test_each_kind_of_token_has_its_own_price(model, millionths):
    assert prices.cost(ModelProfile(model=model), USAGE) == pytest.approx(millionths / 1e6)


@pytest.mark.parametrize(("model", "input_price"), [("claude-sonnet-5-6", 2), ("claude-sonnet-4-6", 3)])
def test_an_hour_in_the_cache_costs_double(model, input_price):
    cost = prices.cost(ModelProfile(model=model), Usage(cache_write_tokens=1000), long_cache_tokens=1000)
    assert cost == pytest.approx(2 * input_price / 1000)


def test_a_profiles_own_price_wins_and_may_be_zero():
    assert prices.cost(ModelProfile(model="claude-sonnet-4-6", price=Price(input=0, output=0)), USAGE) == 0
    own = ModelProfile(provider="openai", model="mine", price=Price(input=1, output=2))
    assert prices.cost(own, USAGE) == pytest.approx(0.014)


def test_an_unknown_price_is_none_everywhere():
    profile = ModelProfile(model="claude-sonnet-9")
    assert not prices.known(profile) and prices.worst_case(profile, 1, 1) is None
    assert prices.cost_range(profile, Workload("m", (1, 2), (10, 20), (1, 2))) is None


def test_many_short_prompts_are_not_priced_as_one_long_one():
    profile = ModelProfile(provider="openai", model="gemini-3.1-pro-preview")
    low, high = prices.cost_range(profile, Workload("m", (100, 100), (1_000_000, 2_000_000), (0, 0)))
    assert (low, high) == (pytest.approx(2), pytest.approx(4))


def test_a_range_runs_from_the_best_cache_to_the_worst():
    workload = Workload("m", (10, 10), (1_000_000, 1_000_000), (0, 0), cached_share=0.9)
    assert prices.cost_range(ModelProfile(model="claude-sonnet-5-6"), workload) == pytest.approx((0.29, 2.5))


@pytest.mark.parametrize(
    ("provider", "model", "usd"),
    [("anthropic", "claude-sonnet-5-6", 0.1), ("anthropic", "behind-a-proxy", 0.2), ("openai", "gpt-4o", 1.0)],
)
def test_a_price_without_cache_rates_keeps_the_models_ratio(provider, model, usd):
    profile = ModelProfile(provider=provider, model=model, price=Price(input=2, output=10))
    assert prices.cost(profile, Usage(cache_read_tokens=1_000_000)) == pytest.approx(usd)


def test_vertex_charges_a_tenth_more_in_a_region():
    profile = ModelProfile(provider="vertex", model="claude-sonnet-5-6", region="global")
    assert prices.cost(profile, USAGE) == pytest.approx(0.013)
    assert prices.cost(profile.replace(region="us-east5"), USAGE) == pytest.approx(0.0143)


def test_ones_own_server_is_not_priced_as_a_seller_of_the_same_model():
    assert prices.known(ModelProfile(provider="openai", model="gpt-oss-120b"))
    assert not prices.known(ModelProfile(provider="vllm", model="gpt-oss-120b"))
