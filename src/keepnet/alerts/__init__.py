"""Decides what each run sets off, and sends it. Start reading at `deciding.py`."""
