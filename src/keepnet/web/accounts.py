"""Passwords. A superuser may change things, and any other user may only look."""

import os
import secrets

from keepnet.errors import UsageError

ADMIN = "admin"


def create_first_user() -> str | None:
    """Gives the password if one had to be made up, to be shown this once."""
    from django.contrib.auth.models import User

    return None if User.objects.exists() else set_password(ADMIN, read_only=False)


def set_password(name: str, *, read_only: bool | None) -> str | None:
    """Makes the user if need be. With None, an old user keeps their rights, and only `admin` is new with them all."""
    from django.contrib.auth.models import User
    from django.core.exceptions import ValidationError

    try:
        User.username_validator(name)
    except ValidationError as error:
        raise UsageError(f"The name {name!r} won't do. Use letters, digits and @ . + - _") from error
    given = os.environ.get("KEEPNET_ADMIN_PASSWORD") if name == ADMIN else None
    password = given or secrets.token_urlsafe(15)
    user = User.objects.filter(username=name).first() or User(username=name, is_superuser=name == ADMIN)
    user.is_staff = user.is_active = True
    if read_only is not None:
        user.is_superuser = not read_only
    user.set_password(password)
    user.save()
    return None if given else password
