"""Schedules as people write them: a cron expression and a time zone."""

from datetime import UTC, datetime

from keepnet.errors import UsageError, did_you_mean


def check_schedule(schedule: object, timezone: object) -> None:
    if schedule is not None:
        from cronsim import CronSim, CronSimError

        try:
            CronSim(str(schedule), datetime.now(UTC))
        except CronSimError as error:
            raise UsageError(f"schedule: {error}. Write a cron expression such as '*/30 * * * *'") from error
    if timezone is not None:
        from zoneinfo import available_timezones

        if str(timezone) not in (zones := available_timezones()):
            raise UsageError(f"timezone: there is no zone {timezone!r}.{did_you_mean(str(timezone), zones)}")


def in_words(schedule: str) -> str:
    from cronsim import CronSim

    return CronSim(schedule, datetime.now(UTC)).explain()


def six_field_warning(schedule: str) -> str | None:
    """Says so if a schedule has a field too many, which shifts the meaning of the others."""
    if len(fields := schedule.split()) != 6:
        return None
    words = in_words(schedule)
    return (
        f"The schedule {schedule} has six fields, so the first is the second of the minute, and it runs "
        f"{words[0].lower()}{words[1:]}. With five, such as {' '.join(fields[:5])}, the first is the minute."
    )
