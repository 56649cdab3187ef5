"""Started with `python -m`, which needs no `__main__` guard in the user's script."""

from keepnet.procpool.main import serve

serve()
