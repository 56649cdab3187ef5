"""`init`: makes a store, or tells one where its archive and its broker are."""

from keepnet import broker as brokers
from keepnet.api.stores import Store
from keepnet.errors import UsageError, need_cluster_extra
from keepnet.settings.files import Pathish
from keepnet.store.maintenance.setup import set_up_store, usable_archive
from keepnet.store.places import archive_place, is_postgres, place_of

NO_BROKER = "none"


def set_up(store: Pathish | None, archive: Pathish | None, broker: str | None) -> Store:
    """Makes or changes a store. All is tried before anything is saved. What is not given stays as it was."""
    place, meta = place_of(store), {}
    if broker is not None and broker.lower() != NO_BROKER:
        if not is_postgres(place):
            raise UsageError("Workers share a store on PostgreSQL. Add --store postgresql://USER@HOST/DATABASE.")
        need_cluster_extra("celery", "A broker")
        brokers.check(brokers.url_of(broker) if broker.startswith("env:") else brokers.checked(broker))
        meta["broker"] = brokers.to_save(broker)
    if archive is not None:
        meta["archive"] = usable_archive(archive_place(archive))
    set_up_store(place, meta, drops_broker=broker is not None and "broker" not in meta)
    return Store(place)
