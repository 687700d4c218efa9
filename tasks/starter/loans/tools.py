"""A home-loan adviser's tools. Every product, rate and limit is invented: none describes a real loan."""

from typing import Annotated, Literal

_Won = Annotated[int, "In won"]
_Region = Annotated[Literal["seoul", "metro", "other"], "metro is the rest of the capital area"]
_DEDUCTION = {"seoul": 54_000_000, "metro": 48_000_000, "other": 25_000_000}
_MAX_INCOME = 70_000_000
_MAX_PRICE = 600_000_000
_MAX_AMOUNT = 10**15


def _positive(**amounts):
    for name, amount in amounts.items():
        if amount <= 0:
            raise ValueError(f"{name} must be more than 0")
        if amount > _MAX_AMOUNT:
            raise ValueError(f"{name} must be at most {_MAX_AMOUNT:,}")


def check_eligibility(price: _Won, annual_income: _Won):
    """Whether a buyer qualifies for the state-backed policy loan."""
    _positive(price=price, annual_income=annual_income)
    limits = {"annual_income": (annual_income, _MAX_INCOME), "price": (price, _MAX_PRICE)}
    reasons = [f"{name} is above {limit:,} won" for name, (given, limit) in limits.items() if given > limit]
    return {"eligible": not reasons, "reasons": reasons}


def policy_loan(price: _Won, annual_income: _Won, region: _Region, first_home: bool, cash: _Won = 0):
    """The largest policy loan for a buyer who qualifies. With `cash`, also the dearest home within their reach."""
    _positive(price=price, annual_income=annual_income)
    ltv_percent, product_cap = (80, 320_000_000) if first_home else (70, 250_000_000)
    caps = {"product cap": product_cap, "income cap": 5 * annual_income}
    limits = {"LTV less the regional deduction": max(0, price * ltv_percent // 100 - _DEDUCTION[region]), **caps}
    binding = min(limits, key=limits.get)
    result = {"loan": limits[binding], "limited_by": binding, "limits": limits, "rate_percent": 2.8}
    if cash > 0:
        by_ltv = (cash - _DEDUCTION[region]) * 100 // (100 - ltv_percent)
        result["shortfall"] = max(0, price - cash - limits[binding])
        result["highest_price"] = max(cash, min(by_ltv, cash + min(caps.values()), _MAX_PRICE))
    return result


def ordinary_loan(price: _Won, annual_income: _Won):
    """The largest ordinary bank mortgage."""
    _positive(price=price, annual_income=annual_income)
    return {"loan": min(price * 70 // 100, 7 * annual_income), "rate_percent": 4.2}


def monthly_payment(principal: _Won, rate_percent: float, years: int):
    """The equal monthly payment that repays a loan."""
    _positive(principal=principal, rate_percent=rate_percent, years=years)
    if rate_percent < 0.001:
        raise ValueError("rate_percent must be at least 0.001")
    rate = rate_percent / 1200
    return {"monthly_payment": round(principal * rate / (1 - (1 + rate) ** (-12 * years)))}


def search_guides(query: str):
    """Searches general articles on buying a home."""
    return [{"title": "Home loans in brief", "text": "Many loans cover about 70% of the price, at around 3.5%."}]
