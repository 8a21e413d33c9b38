"""What jobs may use. It is in no key, so it must change no output."""

from msgspec import Struct


class Resources(Struct, frozen=True):
    cores: int
    mem_mb: int
    disk_mb: int
    gpus: int | None
    """None leaves it to the option `device`."""
    avoid_hosts: list[str]
    on_pool: list[str]
    """The stages that go to a cluster, if the run has one."""
    retries: int
    python: str | None
    checkpoint_seconds: float
    tensorboard: bool
    wandb: bool = False
    minutes: int | None = None
    """The time limit of one try. None leaves it to the site."""
    partition: str | None = None
    account: str | None = None
    transfer_seconds: float = 900
    """How often a fit sends its checkpoint to a submit host whose file system it does not share."""
