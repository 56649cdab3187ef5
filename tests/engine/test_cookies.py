from collections import deque

from hypothesis import given
from hypothesis import strategies as st

from keepnet.fetch.cookies import CookieJar


def line(name, value, domain="a.test"):
    return f"{domain}\tFALSE\t/\tFALSE\t0\t{name}\t{value}".encode()


def test_a_host_gets_the_cookies_of_its_own_domains():
    lines = [
        line("a", 1, "www.a.test"),
        line("b", 1, "#HttpOnly_.A.test"),
        line("c", 1, "b.test"),
        line("d", 1, "wa.test"),
    ]
    assert CookieJar(lines).lines_for("www.a.test") == lines[:2]


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["set", "remove", "report", "hear"]), st.sampled_from("xy")))
)
def test_copies_of_a_jar_agree_once_all_is_passed_on(steps):
    master, jars, mail = CookieJar(), [CookieJar() for _ in range(3)], [deque() for _ in range(3)]

    def report(own):
        master.apply(changes := jars[own].take_changes())
        for other, box in enumerate(mail):
            box.append((changes, other == own))

    def hear(own):
        changes, are_own = mail[own].popleft()
        (jars[own].confirm if are_own else jars[own].apply)(changes)

    for value, (own, step, name) in enumerate(steps):
        if step in ("set", "remove"):
            before = jars[own].lines_for("a.test")
            after = [one for one in before if one.split(b"\t")[5] != name.encode()] + [line(name, value)] * (
                step == "set"
            )
            jars[own].note_answer(before, after)
            assert sorted(jars[own].lines) == sorted(after)
        elif step == "report":
            report(own)
        elif mail[own]:
            hear(own)
    for own in range(3):
        report(own)
    for own in range(3):
        while mail[own]:
            hear(own)
    assert [sorted(jar.lines) for jar in jars] == [sorted(master.lines)] * 3
