"""Keeps a ledger with its own database. With another, readouts would silently lack events."""

from shiphold.analysis.entries import Paired
from shiphold.analysis.ledger import Ledger
from shiphold.core.errors import InputError
from shiphold.core.events import new_id
from shiphold.storage.database import Database
from shiphold.storage.schema import migrate, name_store, store_id


def pair(ledger: Ledger, database: Database) -> None:
    """Also brings the schema up to date."""
    migrate(database)
    found = store_id(database)
    if ledger.state.store is None:
        paired = Paired(found or name_store(database, new_id()))
        ledger.record(lambda _: [paired])
    elif found != ledger.state.store:
        raise InputError(
            "This ledger's events are in another database. Check the `clickhouse` settings, or "
            "move the events with `shiphold backup` and `shiphold restore`."
        )
