"""Finds an account's cash among a statement's balances, their parts and its money funds."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from enum import IntEnum

from nextbell.core.errors import quoted
from nextbell.data.readers.holdings.statement import (
    CURRENCIES,
    UNIT,
    Row,
    Section,
    Statement,
    currency_in,
    is_number,
)
from nextbell.data.readers.names import plain


class Kind(IntEnum):
    """What an amount of money is. Of the first four, only the first that a file has counts."""

    TOTAL = 0  # All of the cash, in one currency.
    BALANCE = 1
    AVAILABLE = 2  # A part of a balance.
    WITHDRAWABLE = 3  # A part of what is available.
    BESIDE = 4  # Money beside the balance, such as a money fund or trades that have yet to settle.
    DEBT = 5  # Brokers give it either sign, and some have taken it off the balance already.


_FILLER = re.compile(
    rf"(?i)(?<![a-z])({CURRENCIES}|cur|and|in|for|to|held|my)(?![a-z])|人民币|美元|港币|港元"
)
_LABELS = {
    Kind.TOTAL: r"totalcash(balance|value)?|cashtotal",
    Kind.BALANCE: r"(ending|closing|net|account|uninvested)?cash(balance|position|credit|account"
    r"|reserves?|(cash)?(investments|equivalents)|moneymarket|cashfund(ftxcash)?)?|(资金|现金)余额"
    r"|余额|现金|資金餘額|現金|預り金|barbestand|kontostand|guthaben|liquidités|espèces|efectivo",
    Kind.AVAILABLE: r"(available|free|(ending)?settled)(cash|funds|balance)|cashavailable"
    r"(trade|trading|invest)?|可用(资金|金额|余额|现金)?",
    Kind.WITHDRAWABLE: r"(cash)?availablewithdraw(al)?|withdrawable(cash)?|可取(资金|金额|余额)?",
    Kind.BESIDE: r"pending(activity|cash)|unsettled(cash|funds|activity)|(cash|bank)?sweep.*"
    r"|moneymarket(funds?)?|settlementfund",
    Kind.DEBT: r"(total|net)?(margin(balance|loan|debt|debit|used)|(cash)?debit|overdraft"
    r"|borrowed(cash|funds)|loan(?=.)|liabilities)(balance|amount|outstanding|s)?"
    r"|.{0,4}(负债|負債|欠款).{0,3}|融[资資](余额|餘額|金额)|借入金",
}
_PAIR = re.compile(r"([^\W\d][^\d:：]*?)\s*[:：]\s*[$€£¥]?(-?\d(?:[,.]?\d)*)")
_PLAIN_AMOUNT = re.compile(r"-?(\d{1,3}(,\d{3})*(\.\d\d?)?|\d{4,}(\.\d+)?)")


@dataclass(frozen=True)
class Amount:
    """Money that a statement lists.

    Attributes:
        row: Where it stands.
        label: What the file calls it.
        kind: What that means.
        amount: In `currency`. None if the row has no number that is clearly it.
        currency: A code such as USD, or empty if the file does not say.
        account: Whose it is, or empty.
        section: The number of its table's header.
    """

    row: Row
    label: str
    kind: Kind
    amount: float | None
    currency: str = ""
    account: str = ""
    section: int = 0


def kind_of(label: str) -> Kind | None:
    """What kind of money a row of this label holds; None if it is no word for cash."""
    words = plain(_FILLER.sub("", UNIT.sub("", label)))
    if not words:
        return Kind.BALANCE if currency_in(label) else None
    return next((kind for kind, names in _LABELS.items() if re.fullmatch(names, words)), None)


def amounts_beside(statement: Statement, section: Section) -> list[Amount]:
    """The cash in a table that holds no positions, such as a summary of the account."""
    if any(section.columns[role] for role in ("date", "trade", "fill")):
        return []
    found = []
    for row in section.rows:
        own = _in_columns(statement, section, row) or _after_label(statement, section, row)
        found += own or amounts_in_line(row)
    return found


def amounts_in_line(row: Row) -> list[Amount]:
    """The cash in a line such as `Cash: 1,000.00  Market value: 9,000.00`."""
    found = []
    for label, number in _PAIR.findall(",".join(row.filled)[:1000]):
        if (kind := kind_of(label)) is not None:
            amount = float(number.replace(",", "")) if _PLAIN_AMOUNT.fullmatch(number) else None
            found.append(Amount(row, label, kind, amount, currency_in(row.text)))
    return found


def _in_columns(statement: Statement, section: Section, row: Row) -> list[Amount]:
    """Amounts whose labels are in the header."""
    currency, account = (row.cell(section.columns[role]) for role in ("currency", "account"))
    return [
        Amount(row, label, kind, amount, currency_in(f"{currency} {label}"), account)
        for position, label in enumerate(section.header.cells)
        if (kind := kind_of(label)) is not None
        and (amount := statement.number(row, [position])) is not None
    ]


def _after_label(statement: Statement, section: Section, row: Row) -> list[Amount]:
    """The amount of a row that begins with a word for cash."""
    account = row.cell(section.columns["account"])
    label = next((cell for cell in row.filled if cell != account), "")
    numbers = [position for position, cell in enumerate(row.cells) if is_number(cell)]
    if (kind := kind_of(label)) is None or not numbers:
        return []
    heading = plain(section.title + section.header.text)
    if currency_in(label) == label and not re.search("cash|balance", heading):
        return []  # Such as a rate of exchange.
    currency = row.cell(section.columns["currency"])
    if "base" in plain(currency):
        kind = Kind.TOTAL if kind == Kind.BALANCE else kind
    amount = statement.number(row, numbers if len(numbers) == 1 else section.columns["value"])
    currency = section.currency_of(row) or currency_in(row.text)
    return [Amount(row, label, kind, amount, currency, account)]


def counted(statement: Statement, amounts: list[Amount], currency: str) -> list[Amount]:
    """Those of `amounts` that add up to the cash, with nothing counted twice.

    Args:
        statement: Their file.
        amounts: All that it lists.
        currency: That of the positions, or empty if the file does not give just one.

    Raises:
        UserError: If the file leaves it open how much cash there is.
    """
    _require_plain(statement, amounts)
    amounts = [amount for amount in amounts if amount.kind != Kind.DEBT]
    amounts = _in_currency(statement, amounts, currency)
    accounts = defaultdict(list)
    named = all(amount.account for amount in amounts)
    for amount in amounts:
        accounts[amount.account if named else ""].append(amount)
    chosen = [amount for own in accounts.values() for amount in _of_account(statement, own)]
    currencies = {amount.currency: amount for amount in chosen if amount.currency and amount.amount}
    if len(currencies) > 1:
        first, second, *_ = currencies.values()
        raise _unclear(statement, first, second, "are in two currencies")
    return chosen


def _require_plain(statement: Statement, amounts: list[Amount]) -> None:
    """Refuse a debt, and a unit of money that stands elsewhere than in a column's name."""
    if debts := [amount for amount in amounts if amount.kind == Kind.DEBT and amount.amount != 0]:
        raise statement.table.error(
            f"{quoted(debts[0].label)} in row {debts[0].row.number} may be a debt. Give the cash "
            "less any debt with --cash, as in --cash=-5000."
        )
    notes = [row for own in statement.sections for row in own.rows if len(row.filled) <= 2]
    for row in [*statement.titles, *notes, *(own.row for own in amounts)] if amounts else ():
        if any(map(UNIT.search, row.filled)):
            raise statement.table.error(
                f"row {row.number}, {quoted(row.text)}, gives money in a larger unit. Give the "
                "cash in full with --cash."
            )


def _in_currency(statement: Statement, amounts: list[Amount], currency: str) -> list[Amount]:
    """Without the amounts that are not in `currency`, if it is known."""
    lines = (row.text for section in statement.sections for row in section.rows)
    base = next((currency_in(line) for line in lines if "basecurrency" in plain(line)[:12]), "")
    amounts = [replace(amount, currency=amount.currency or base) for amount in amounts]
    if not currency:
        return amounts
    own = [amount for amount in amounts if amount.currency in ("", currency)]
    if not own and (foreign := [amount for amount in amounts if amount.amount]):
        raise statement.table.error(
            f"row {foreign[0].row.number} has cash in {foreign[0].currency}, and the positions are "
            f"in {currency}. Give the cash in {currency} with --cash."
        )
    return own


def _of_account(statement: Statement, amounts: list[Amount]) -> list[Amount]:
    first = min(amount.kind for amount in amounts)
    balances = [amount for amount in amounts if amount.kind == first != Kind.BESIDE]
    beside = [amount for amount in amounts if amount.kind == Kind.BESIDE and first != Kind.TOTAL]
    for amount in balances + beside:
        if amount.amount is None:
            raise statement.table.error(
                f"row {amount.row.number} is cash, and has no clear amount. Give it with --cash."
            )
    # An empty balance in one currency says nothing of another's.
    empty = [amount for amount in balances if amount.currency and not amount.amount]
    balances = [amount for amount in balances if amount not in empty] or balances[:1]
    for other in balances[1:]:
        if len({balances[0].currency, other.currency} - {""}) > 1:
            raise _unclear(statement, balances[0], other, "are in two currencies")
        if not _same(balances[:1], [other]):
            raise _unclear(statement, balances[0], other, "could each be the cash")
    if not balances or not beside:
        return balances[:1] + beside
    for other in beside:
        if _same(balances[:1], [other]) or balances[0].section != other.section:
            if balances[0].section != other.section and _same(balances[:1], beside):
                return balances[:1]
            raise _unclear(statement, balances[0], other, "could be the same money")
    return balances[:1] + beside


def total(amounts: list[Amount]) -> float:
    """The sum of `amounts`."""
    return math.fsum(amount.amount or 0 for amount in amounts)


def _same(first: list[Amount], second: list[Amount]) -> bool:
    return abs(total(first) - total(second)) < 0.011


def _unclear(statement: Statement, first: Amount, second: Amount, why: str) -> Exception:
    return statement.table.error(
        f"{quoted(first.label)} in row {first.row.number} and {quoted(second.label)} in row "
        f"{second.row.number} {why}, so they are not added. Give the cash with --cash, in the "
        "currency of the prices."
    )
