"""A form login, made before the first page. Neither its answers nor its cookies are kept."""

from keepnet.crawling.download.subrequests import Subrequests
from keepnet.errors import StartError
from keepnet.fetch.identity import Identity
from keepnet.fetch.request import Request, SizeLimits
from keepnet.model import Kind, Response, is_success
from keepnet.page import forms
from keepnet.page.document import Document
from keepnet.page.http.headers import charset_of
from keepnet.urls.normal import origin_of


async def log_in(subrequests: Subrequests, identity: Identity, url: str) -> None:
    settings = identity.settings
    fields = {name: value for name, _, value in (pair.partition("=") for pair in settings.login_field)}
    limits = SizeLimits(settings.page_size, settings.page_size)

    async def load(request: Request) -> tuple[Response, Document]:
        response, body = await subrequests.run(request, settings.max_redirects, settings.page_size, archived=False)
        return response, Document(response.url, body, Kind.HTML, charset_of(response.headers))

    response, page = await load(Request(url, limits))
    if response.status is None or (response.status >= 400 and not forms.asks_password(page)):
        raise StartError(f"Can't load the login page {url}: {_answer(response)}. Check --login-url.")
    form = forms.fill_in(page, fields)
    if not identity.is_own(form.url):
        raise StartError(
            f"The form at {url} would send the password to {origin_of(form.url)}, which it was not given for. "
            "Give that site's own login page as --login-url, or use --load-cookies."
        )
    headers = (
        "Content-Type: application/x-www-form-urlencoded",
        f"Referer: {page.url}",
        f"Origin: {origin_of(page.url)}",
    )
    response, page = await load(Request(form.url, limits, "POST", headers, form.body))
    # Some sites lead on to a page that does not exist; that is not the login's fault.
    has_moved_on = response.status == 404 and response.url != form.url
    if not (is_success(response.status) or has_moved_on):
        raise StartError(f"The login at {url} failed: {_answer(response)}. Check the --login-field values.")
    if forms.has_form_for(page, fields):
        complaint = forms.complaint_in(page)
        said = f' It says: "{complaint}"' if complaint else ""
        raise StartError(f"The login at {url} failed: the form came back.{said} Check the --login-field values.")


def _answer(response: Response) -> str:
    return f"HTTP {response.status}" if response.status else f"{response.fault}"
