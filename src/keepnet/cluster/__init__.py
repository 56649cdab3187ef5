"""Workers: a Celery app whose tasks run the ordinary engine, and the ordinary rules, on a shared store."""
