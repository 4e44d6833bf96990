"""Finds an account's cash among a statement's balances, their parts and its money funds."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from enum import IntEnum

from nextbell.core.errors import quoted
from nextbell.data.readers.holdings.statement import Row, Section, Statement
from nextbell.data.readers.holdings.words import CURRENCIES, UNIT, currency_in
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
        kind = kind_of(label)
        if kind is not None:
            amount = float(number.replace(",", "")) if _PLAIN_AMOUNT.fullmatch(number) else None
            found.append(Amount(row, label, kind, amount, currency_in(row.text)))
    return found


def _in_columns(statement: Statement, section: Section, row: Row) -> list[Amount]:
    """Amounts whose labels are in the header."""
    currency = row.cell(section.columns["currency"])
    account = row.cell(section.columns["account"])
    found = []
    for position, label in enumerate(section.header.cells):
        kind = kind_of(label)
        if kind is None:
            continue
        amount = statement.number(row, [position])
        if amount is not None:
            code = currency_in(f"{currency} {label}")
            found.append(Amount(row, label, kind, amount, code, account))
    return found


def _after_label(statement: Statement, section: Section, row: Row) -> list[Amount]:
    """The amount of a row that begins with a word for cash."""
    account = row.cell(section.columns["account"])
    label = next((cell for cell in row.filled if cell != account), "")
    kind = kind_of(label)
    if kind is None or not row.number_positions:
        return []
    heading = plain(section.title + section.header.text)
    if currency_in(label) == label and not re.search("cash|balance", heading):
        return []  # Such as a rate of exchange.
    if kind == Kind.BALANCE and "base" in plain(row.cell(section.columns["currency"])):
        kind = Kind.TOTAL
    amount = amount_in(statement, section, row)
    currency = section.currency_of(row) or currency_in(row.text)
    return [Amount(row, label, kind, amount, currency, account)]


def amount_in(statement: Statement, section: Section, row: Row) -> float | None:
    """The money in a row of cash: its only number, or else that in the column of values."""
    if len(row.number_positions) == 1:
        return statement.number(row, row.number_positions)
    return statement.number(row, section.columns["value"])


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
    debts = [amount for amount in amounts if amount.kind == Kind.DEBT and amount.amount != 0]
    if debts:
        raise statement.table.error(
            f"{quoted(debts[0].label)} in row {debts[0].row.number} may be a debt. Give the cash "
            "less any debt with --cash, as in --cash=-5000."
        )
    if not amounts:
        return
    notes = [row for own in statement.sections for row in own.rows if len(row.filled) <= 2]
    for row in [*statement.titles, *notes, *(own.row for own in amounts)]:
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
    foreign = [amount for amount in amounts if amount.amount]
    if foreign and not own:
        raise statement.table.error(
            f"row {foreign[0].row.number} has cash in {foreign[0].currency}, and the positions are "
            f"in {currency}. Give the cash in {currency} with --cash."
        )
    return own


def _of_account(statement: Statement, amounts: list[Amount]) -> list[Amount]:
    """Those of one account's amounts that add up: one balance, and the money beside it."""
    widest = min(amount.kind for amount in amounts)
    balances = []
    beside = []
    for amount in amounts:
        if amount.kind == Kind.BESIDE and widest != Kind.TOTAL:
            beside.append(amount)
        elif amount.kind == widest:
            balances.append(amount)
    for amount in balances + beside:
        if amount.amount is None:
            raise statement.table.error(
                f"row {amount.row.number} is cash, and has no clear amount. Give it with --cash."
            )
    if not balances:
        return beside
    balance = _one_balance(statement, balances)
    for other in beside:
        elsewhere = balance.section != other.section
        if elsewhere and _same([balance], beside):
            return [balance]  # Another table lists its parts.
        if elsewhere or _same([balance], [other]):
            raise _unclear(statement, balance, other, "could be the same money")
    return [balance, *beside]


def _one_balance(statement: Statement, balances: list[Amount]) -> Amount:
    """The first of an account's balances, which the others must repeat."""
    # An empty balance in one currency says nothing of another's.
    telling = [amount for amount in balances if amount.amount or not amount.currency]
    first, *others = telling or balances[:1]
    for other in others:
        if len({first.currency, other.currency} - {""}) > 1:
            raise _unclear(statement, first, other, "are in two currencies")
        if not _same([first], [other]):
            raise _unclear(statement, first, other, "could each be the cash")
    return first


def total(amounts: list[Amount]) -> float:
    """The sum of `amounts`, which must be in one currency."""
    return math.fsum(amount.amount or 0 for amount in amounts)


def _same(first: list[Amount], second: list[Amount]) -> bool:
    return abs(total(first) - total(second)) < 0.011


def _unclear(statement: Statement, first: Amount, second: Amount, why: str) -> Exception:
    return statement.table.error(
        f"{quoted(first.label)} in row {first.row.number} and {quoted(second.label)} in row "
        f"{second.row.number} {why}, so they are not added. Give the cash with --cash, in the "
        "currency of the prices."
    )
