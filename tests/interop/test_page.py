"""Chromium opens index.html of a plain shot and a clustered one, as on a desktop and on a phone."""

import unittest

import common
from browser import Browser

FRAMES = 5
SCREENS = {"desktop": (1400, 900), "phone": (375, 740)}
SMALL = ["shot.quality=0.3", "shot.warm_up=0", "preview.width=160"]
LABEL = "document.getElementById('frame').textContent"
LEADER = "[...chart.getContext('2d').getImageData(...mapView().at(ways[0][current]), 1, 1).data]"


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.desk = common.lasting_scratch() / "pages"
        sets = [word for key in SMALL for word in ("--set", key)]
        for shot in ("fire", "race"):
            common.fx("run", f"examples/shots/{shot}.ini", "-o", cls.desk / shot, "--frames", FRAMES, *sets)
        cls.browser = Browser(cls.desk / "profile")
        cls.addClassCleanup(cls.browser.close)

    def check(self, shot, screen):
        browser, folder = self.browser, (self.desk / shot).as_uri()
        browser.open(f"{folder}/index.html?{screen}#1", *SCREENS[screen])
        self.assertLessEqual(browser.value("document.documentElement.scrollWidth"), SCREENS[screen][0])
        self.assertEqual(browser.value("document.getElementById('map') !== null"), shot == "race")
        if shot == "race":
            self.assertEqual(browser.value(LEADER), [231, 229, 224, 255])  # a white dot on the map
        self.check_player()
        for fault in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.assertEqual(browser.reported(fault), [])
        urls = {sent["request"]["url"] for sent in browser.reported("Network.requestWillBeSent")}
        pictures = {f"{folder}/preview.{frame:04}.png" for frame in range(1, FRAMES + 1)}
        self.assertEqual(urls, {f"{folder}/index.html?{screen}", *pictures})

    def check_player(self):
        browser = self.browser
        self.assertEqual(browser.value(LABEL), "Frame 1")
        first = browser.picture("#screen")
        browser.click("#scrub", 0.99)
        self.assertEqual(browser.value(LABEL), f"Frame {FRAMES}")
        self.assertNotEqual(browser.picture("#screen"), first)
        browser.call("Input.dispatchKeyEvent", type="keyDown", key="Home")
        self.assertEqual(browser.picture("#screen"), first)
        browser.click("#play")
        moved = f"new Promise(done => setInterval(() => {LABEL} !== 'Frame 1' && done(true), 5))"
        self.assertTrue(browser.value(moved))
        browser.click("#play")
        paused = browser.value(LABEL)
        self.assertEqual(browser.value(f"new Promise(done => setTimeout(() => done({LABEL}), 130))"), paused)

    def test_it_fits_plays_and_scrubs_with_no_error_and_no_network(self):
        for shot in ("fire", "race"):
            for screen in SCREENS:
                with self.subTest(shot=shot, screen=screen):
                    self.check(shot, screen)
