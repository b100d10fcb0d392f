"""What an operator can do with dead letters."""

from collections.abc import Iterator, Sequence

from shiphold.collector.sink import Sink
from shiphold.core.clock import to_datetime
from shiphold.core.errors import InputError, NotFoundError
from shiphold.core.letters import Letter, LetterList, Replayed, Selection
from shiphold.storage import dead_letters
from shiphold.storage.database import Database
from shiphold.storage.dead_letters import DeadLetter
from shiphold.stream.records import to_lines

PAGE = 1000


def list_letters(database: Database, limit: int) -> LetterList:
    letters = [
        Letter(
            id=each.id,
            record=each.record.decode(errors="backslashreplace"),
            time=to_datetime(each.time_us),
            origin=each.origin,
            reason=each.reason,
        )
        for each in sorted(dead_letters.page(database, limit), key=lambda each: each.time_us)
    ]
    return LetterList(dead_letters.count(database), letters)


def replay(database: Database, selection: Selection) -> Replayed:
    """A letter goes only once its events are stored. One that fails again stays as it was."""
    sink, stored = Sink(database), 0
    failures: dict[str, str] = {}
    for letters in _pages(database, selection.ids):
        lines, reasons = {}, {}
        for each in letters:
            fixed = selection.records.get(each.id)
            record = each.record if fixed is None else fixed.encode()
            try:
                lines[each.id] = to_lines(record, each.schema, each.origin, each.time_us)
            except InputError as error:
                reasons[each.id] = str(error)
        refused = dict(sink.store([line for each in lines.values() for line in each]))
        reasons |= {key: refused[line] for key in lines for line in lines[key] if line in refused}
        done = [each.id for each in letters if each.id not in reasons]
        dead_letters.remove(database, done)
        stored += len(done)
        failures |= reasons
    return Replayed(stored, failures)


def discard(database: Database, selection: Selection) -> int:
    ids = [each.id for letters in _pages(database, selection.ids) for each in letters]
    dead_letters.remove(database, ids)
    return len(ids)


def _pages(database: Database, ids: Sequence[str] | None) -> Iterator[list[DeadLetter]]:
    if ids is None:
        after = ""
        while letters := dead_letters.page(database, PAGE, after):
            yield letters
            after = letters[-1].id
        return
    # All are looked up first, so that a wrong id changes nothing.
    pages = [
        dead_letters.page(database, PAGE, ids=ids[start : start + PAGE])
        for start in range(0, len(ids), PAGE)
    ]
    if unknown := set(ids) - {each.id for letters in pages for each in letters}:
        raise NotFoundError(
            f"There is no dead letter {min(unknown)[:40]!r}. See `shiphold dead-letters list`."
        )
    yield from pages
