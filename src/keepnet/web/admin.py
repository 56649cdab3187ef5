"""Users, in Django's own admin."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from unfold.admin import ModelAdmin
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm

admin.site.unregister([User, Group])


class _UserForm(UserChangeForm):  # type: ignore[misc]
    def clean(self) -> dict[str, Any]:
        given: dict[str, Any] = super().clean()
        if not User.objects.filter(is_superuser=True, is_active=True).exclude(pk=self.instance.pk).exists():
            for name in [name for name in ("is_active", "is_superuser") if not given.get(name)]:
                self.add_error(name, "This is the only user who may change things. Give another that right first.")
        return given


@admin.register(User)
class Users(UserAdmin, ModelAdmin):  # type: ignore[misc, type-arg]
    actions = None
    form, add_form, change_password_form = _UserForm, UserCreationForm, AdminPasswordChangeForm
    list_display = ("username", "administrator", "is_active", "last_login")
    list_filter = filter_horizontal = ()
    fieldsets = ((None, {"fields": ("username", "password", "is_active", "is_superuser")}),)
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "is_superuser")}),)

    @admin.display(boolean=True, ordering="is_superuser")
    def administrator(self, user: User) -> bool:
        return user.is_superuser

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "is_superuser":
            kwargs["label"] = "Administrator"
            kwargs["help_text"] = "May start and change things. Any other user can only look."
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return bool(super().has_delete_permission(request, obj)) and obj != request.user

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True
        super().save_model(request, obj, form, change)
