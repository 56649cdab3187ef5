"""Makes sites as they were built around 2005: tables within tables, few classes, and rows that come and go."""

import random
import re

_WORDS = re.findall(
    r"\w+",
    "amber birch cedar delta ember fjord grove heron inlet juniper kestrel larch marsh north otter pike "
    "quarry reed shoal tarn upland vale willow yarrow brook cliff dune ford glen harbor",
)
_MONTHS = ("January", "March", "April", "June", "August", "October", "December")
_LABELLED = (
    "<tr><td><b>{}:</b></td><td>{}</td></tr>",
    '<tr><td align="right"><font size=2>{}</font></td><td>&nbsp;</td><td><font size=2>{}</font></td></tr>',
    "<b>{}:</b> {}<br>",
    "{}: {}<br>",
    "<li><strong>{}</strong> <span>{}</span></li>",
    "<tr><th>{}</th></tr><tr><td>{}</td></tr>",
    '<div><span class="lbl">{}:&nbsp;</span><a href="/find?q=1">{}</a></div>',
)
_HEADINGS = ("<h1>{}</h1>", '<font size="4"><b>{}</b></font><br>', '<span class="hd">{}</span>', "<h2>{}</h2>")


def _words(chance, least, most):
    return " ".join(chance.sample(_WORDS, chance.randint(least, most))).title()


_FIELDS = {
    "Author": lambda chance: _words(chance, 2, 2),
    "Publisher": lambda chance: _words(chance, 1, 3) + " Press",
    "ISBN": lambda chance: str(chance.randrange(978 * 10**10, 979 * 10**10)),
    "Published": lambda chance: f"{chance.choice(_MONTHS)} {chance.randint(1, 28)}, {chance.randint(1980, 2005)}",
    "Our Price": lambda chance: f"${chance.uniform(3, 90):.2f}",
    "List Price": lambda chance: f"${chance.uniform(91, 99):.2f}",
    "Editor": lambda chance: _words(chance, 2, 2),
    "Pages": lambda chance: str(chance.randint(40, 900)),
    "Binding": lambda chance: chance.choice(("Hardback", "Paperback", "Spiral")),
}
ASKED = {"author": "Author", "publisher": "Publisher", "isbn": "ISBN", "date": "Published", "price": "Our Price"}


def table_site(seed, size=40):
    """Gives the HTML for each URL, and the right values for each book's page."""
    design = random.Random(seed)
    line, heading = design.choice(_LABELLED), design.choice(_HEADINGS)
    order = design.sample(list(_FIELDS), len(_FIELDS))
    odds = {label: design.choice((1, 1, 0.9, 0.5)) for label in order}
    address = design.choice(("book.asp?id={}", "books/{}.html", "b/{}/details", "item_{}.htm"))
    title = design.choice(("{name} - Books", "Books: {name} by {Author}", "Welcome"))
    has_bare_author = design.random() < 0.3
    pages, truth = {}, {}
    for number in range(size):
        chance = random.Random(f"{seed} {number}")
        values = {label: make(chance) for label, make in _FIELDS.items()}
        shown = [label for label in order if number < 2 or chance.random() < odds[label]]
        name = _words(chance, 1, 5)
        details = "".join(line.format(one, values[one]) for one in shown if not (has_bare_author and one == "Author"))
        by = f'by <a href="/people/{number}">{values["Author"]}</a>' * (has_bare_author and "Author" in shown)
        banner = f"<table><tr><td><b>{_words(chance, 2, 4)}</b> sale!</td></tr></table>" * chance.randint(0, 2)
        others = "".join(
            f'<tr><td><a href="/{address.format(chance.randrange(size))}">{_words(chance, 1, 4)}</a></td>'
            f"<td>{_FIELDS['Our Price'](chance)}</td></tr>"
            for _ in range(chance.randint(0, 5))
        )
        url = f"http://books{seed}.example/{address.format(number)}"
        pages[url] = _framed(
            title.format(name=name, **values),
            f"{banner}<table width=500><tr><td>{heading.format(name)}{by}</td></tr><tr><td>"
            + (f"<table>{details}</table>" if line.startswith("<tr") else details)
            + f"</td></tr></table><p>{_words(chance, 8, 20)}.</p><b>Readers also bought</b><table>{others}</table>",
        )
        truth[url] = {"name": name} | {key: values[label] if label in shown else None for key, label in ASKED.items()}
    for name in ("about.html", "help/returns.html", ""):
        pages[f"http://books{seed}.example/{name}"] = _framed("Books", heading.format("Help") + "<p>Write to us.</p>")
    return pages, truth


# How a directory shows its facts. Each takes the pairs of label and value that a page has.
_FACTS = (
    lambda pairs: "<p>" + " | ".join(f"{label}: {value}" for label, value in pairs) + "</p>",
    lambda pairs: "<table><tr>{}</tr><tr>{}</tr></table>".format(
        *("".join(f"<td>{one}</td>" for one in side) for side in zip(*pairs, strict=True))
    ),
    lambda pairs: (
        "<table><tr>"
        + "".join(
            f"<td>{label}</td><td>{value}</td>" + "</tr><tr>" * (at % 2) for at, (label, value) in enumerate(pairs)
        )
        + "</tr></table>"
    ),
    lambda pairs: "<table><tr>{}</tr></table>".format(
        "".join(f"<td>{'<br>'.join(side)}</td>" for side in zip(*pairs, strict=True))
    ),
    lambda pairs: "".join(
        f"<div><h5>{label}:</h5>\n<div>\n{value} <a href=/x>more</a></div></div>" for label, value in pairs
    ),
    lambda pairs: "<ul>" + "".join(f"<li>{label} - {value}</li>" for label, value in pairs) + "</ul>",
    lambda pairs: (
        "<font>" + "".join(f"<b>{label}</b>&nbsp;:&nbsp;<i>{value}</i>&nbsp; " for label, value in pairs) + "</font>"
    ),
)
_NAMES = (
    "<h1>{name} <span>({year})</span></h1>",
    "<h1>{name} ({year})</h1>",
    "<table><tr><td><font size=5>#{year} {name}</font></td></tr></table>",
    "<b><font color=navy>{name}</font></b><br>",
    "<h2>Reviews of {name}</h2>",
)


def directory_site(seed, size=40):
    """Gives a directory of clubs, like `table_site`. Some values have no label, and some share a line."""
    design = random.Random(seed)
    facts, heading, has_crumbs = design.choice(_FACTS), design.choice(_NAMES), design.random() < 0.5
    phone = design.choice(("{}", "Phone: {}", "<b>{}</b>", "Tel. {} &nbsp; Fax (555) 010-0000"))
    odds = {
        label: design.choice((1, 1, 0.9, 0.6)) for label in ("Founded", "League", "Coach", "Height", "Fee", "Ground")
    }
    pages, truth = {}, {}
    for number in range(size):
        chance = random.Random(f"{seed} {number}")
        name, coaches = _words(chance, 1, 4), [_words(chance, 2, 2) for _ in range(chance.choice((1, 1, 2)))]
        values = {
            "Founded": str(chance.randint(1880, 2005)),
            "League": chance.choice(("North", "South", "Premier Division", "Youth")),
            "Coach": coaches[0],
            "Height": f"{chance.randint(5, 7)}-{chance.randint(0, 11)}",
            "Fee": f"${chance.randint(5, 900)}",
            "Ground": _words(chance, 1, 2) + " Park",
        }
        shown = {
            label: one
            for label, one in values.items()
            if number < 2 or chance.random() < odds[label] or label == "League"
        }
        pairs = [
            (label + "es" * (len(coaches) > 1), ", ".join(f"<a href=/who/{one[:4]}>{one}</a>" for one in coaches))
            if label == "Coach"
            else (label, value)
            for label, value in shown.items()
        ]
        street, tel = (
            f"{chance.randint(1, 999)} {_words(chance, 1, 2)} St",
            f"(555) {chance.randint(200, 999)}-{number:04}",
        )
        lines = [
            street,
            *["Suite 4"] * (chance.random() < 0.25),
            f"{_words(chance, 1, 1)}, NY 1{number:04}",
            phone.format(tel),
        ]
        crumbs = " &gt; ".join(f"<a href=/in/{one}>{one}</a>" for one in chance.sample(_WORDS, chance.randint(1, 3)))
        near = "".join(
            f"<tr><td><a href=/{one:04}.htm>{_words(chance, 1, 3)}</a></td><td>(555) 321-{one:04}</td>"
            "<td>Youth</td></tr>"
            for one in chance.sample(range(size), chance.randint(0, 6))
        )
        url = f"http://clubs{seed}.example/{number:04}.htm"
        pages[url] = _framed(
            "Clubs" if seed % 3 == 0 else f"{name} - {values['League']} - Clubs",
            f"<div>{crumbs} &gt; {name}</div>" * has_crumbs
            + f"<table><tr><td><img src=/p{number}.jpg></td></tr></table>" * (chance.random() < 0.6)
            + heading.format(name=name, year=chance.randint(1950, 2005))
            + f"<table><tr><td>{'<br>'.join(lines)}</td></tr></table>{facts(pairs)}"
            + f"<p>{_words(chance, 8, 20)}.</p><b>Nearby</b><table>{near}</table>",
        )
        asked = {label.lower(): shown.get(label) for label in ("League", "Coach", "Height", "Fee")}
        truth[url] = {"name": name, "street": street, "phone": tel} | asked
    return pages, truth


def _framed(title, main):
    menu = "".join(f'<tr><td><a href="/shelf/{word}">{word.title()}</a></td></tr>' for word in _WORDS[:6])
    return (
        f"<html><head><title>{title}</title></head><body><table><tr><td><img src=/logo.gif></td></tr></table>"
        f'<table width="100%"><tr><td width=150 valign=top><table>{menu}</table></td><td valign=top>{main}</td></tr>'
        "</table><center><font size=1>All rights reserved</font></center></body></html>"
    )
