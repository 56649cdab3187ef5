"""What `celery -A keepnet.cluster worker` loads. KEEPNET_STORE names the store."""

import sys

from keepnet.cluster.tasks import worker_app
from keepnet.errors import KeepnetError

try:
    app = worker_app(None)
except KeepnetError as error:
    sys.exit(f"Error: {error}")
