from tests.web.firefox import firefox
from tests.web.kit import FITS, KEY, LAST_DRAWN, NOW, PARIS, REFRESH

ENTER, TAB = "\ue007", "\ue004"


def test_an_alarm_is_read_and_answered_in_firefox_on_a_phone_in_another_zone(webapp, tmp_path):
    webapp.start(f"{webapp.users}\nweb.anonymous_read = true")
    webapp.judge("PL1", [0.1, 0.2, 3.0])
    webapp.sound()
    with webapp.served() as url, firefox(tmp_path / "profile") as tab:
        tab.goto(f"{url}/alarms/a1")
        tab.evaluate("document.querySelector('.sign-in.button').click()")
        tab.type(f"engineer{TAB}{KEY}{ENTER}", into="[name=name]")
        tab.wait_for("document.getElementById('said').textContent.includes('signed in')")

        tab.goto(f"{url}/instruments/PL1")
        assert tab.evaluate("new Date(0).getTimezoneOffset()") == -540
        tab.wait_for("!!document.querySelector('#chart-behaviour .point')")
        assert tab.evaluate(LAST_DRAWN) == (NOW + PARIS) * 1000
        assert tab.evaluate(FITS)
        tab.evaluate("document.getElementById('exclusion').open = true")
        tab.type("031220", into="#exclude [name=start]")
        webapp.now += 60
        tab.evaluate(REFRESH)
        tab.type("27")
        assert tab.evaluate("document.querySelector('#exclude [name=start]').value") == "2027-03-12"

        tab.goto(f"{url}/alarms/a1")
        tab.type(f"On my way{ENTER}", into="[name=comment]")
        tab.wait_for("document.getElementById('summary').innerText.includes('by engineer')")
        assert tab.evaluate(FITS)
    assert webapp.state() == "acknowledged"
