"""What a router needs from the analysis service, and what it tells it in return."""

from shiphold.core.config import Config, Experiment
from shiphold.core.config.values import Section


class LiveExperiment(Section):
    """An experiment that is taking traffic now."""

    settings: Experiment
    buckets: int  # live traffic, which a ramp may have moved from `settings.traffic`
    open_arms: tuple[str, ...]  # a user of any other arm gets the route's model, unenrolled


class Snapshot(Section):
    """Live routing: a pure function of the ledger."""

    version: int
    config_hash: str
    config: Config  # as last applied; `experiments` below says what is live, this does not
    experiments: dict[str, LiveExperiment]


class ShadowSpend(Section):
    """One worker's account with one shadow's budget for one UTC day."""

    shadow: str
    day: int  # days since the epoch
    spent: float  # since the worker started
    wanted: float = 0  # beyond that, for calls that are in flight or waiting


class Heartbeat(Section):
    """The body of `POST /api/routers/sync`, sent by each worker about twice a second."""

    worker: str  # new for each process
    version: int  # of the snapshot it routes by; 0 for none
    lost_events: int = 0  # since it started, because the spool could not take them
    spend: tuple[ShadowSpend, ...] = ()
    leaving: bool = False  # its last heartbeat, which gives back what it has not spent


class Allowance(Section):
    """How much this worker may have spent in all on a shadow that day."""

    shadow: str
    day: int
    limit: float
    exhausted: bool = False  # the day's budget has no more to lease


class Orders(Section):
    """The answer to a heartbeat."""

    snapshot: Snapshot | None = None  # only when the worker's is another version
    allowances: tuple[Allowance, ...] = ()
