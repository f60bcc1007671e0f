"""What tokens cost."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

_MILLION = 1_000_000


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: Decimal
    output: Decimal
    cached: Decimal

    def cost(self, prompt: int, completion: int, cached: int = 0) -> Decimal:
        """`cached` is the part of `prompt` that the provider had seen before."""
        return ((prompt - cached) * self.input + cached * self.cached + completion * self.output) / _MILLION


def known_price(model: str, base_url: str) -> Price | None:
    """The list price at this address, from the table that genai-prices ships. Nothing is downloaded.

    A name alone gives no price: a local server or a reseller may serve the same model for any amount.
    """
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TieredPrices

    try:
        _, found = get_snapshot().find_provider_model(model, None, None, base_url)
    except LookupError:
        return None
    listed = vars(found.get_prices(datetime.now(UTC)))
    rates = [listed.get(name) for name in ("input_mtok", "output_mtok", "cache_read_mtok")]
    # Higher tiers begin at prompts far longer than the default window.
    read, written, cached = (rate.base if isinstance(rate, TieredPrices) else rate for rate in rates)
    if read is None or written is None:
        return None
    return Price(read, written, read if cached is None else cached)
