import io
import shutil
import threading
import time
import zipfile
from contextlib import closing, contextmanager

import numpy as np
import pytest
import requests
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from da_tracker import Keyframe
from da_tracker.annotating.keyframe_files import read_keyframes
from da_tracker.geometry import overlap
from da_tracker.page.project import Project
from da_tracker.page.server import create_server
from da_tracker.video.sources import open_source


@contextmanager
def annotating(video, path):
    with closing(Project(open_source(video), path, {"name": "fast"})) as project:
        server, url = create_server(project, video.name, 0)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield project, url
        finally:
            server.shutdown()


def settled(project):
    deadline = time.monotonic() + 60
    while project.waiting() and not project.failure and time.monotonic() < deadline:
        time.sleep(0.02)
    assert (project.waiting(), project.failure) == ([], "")
    return {(stretch.first, stretch.last): project.rows[stretch] for stretch in project.tracks.stretches[1]}


@pytest.fixture
def browser(tmp_path):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in "headless", "no-sandbox", "disable-dev-shm-usage", "disable-gpu", "window-size=1200,800":
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_from_a_drawn_box_to_an_export(browser, video, clip, tmp_path):
    path, boxes, label = tmp_path / "keys.csv", clip[1], "=<img src=x> (it's)"

    def find(selector):
        return browser.find_element("css selector", selector)

    def until(condition):
        WebDriverWait(browser, 60, 0.05).until(lambda _: condition())

    def drag(start, end):
        scale = min(find("#picture").size["width"] / 320, find("#picture").size["height"] / 180)
        start, end = (np.rint((np.array(point) - (160, 90)) * scale).tolist() for point in (start, end))
        pointer = ActionChains(browser, duration=0).move_to_element_with_offset(find("#picture"), *start)
        pointer.click_and_hold().move_to_element_with_offset(find("#picture"), *end).release().perform()

    with annotating(video, path) as (_, url):
        browser.get(url)
        until(lambda: find("#picture").get_attribute("data-frame") == "1")
        ActionChains(browser).send_keys(Keys.RIGHT * 4).perform()
        until(lambda: find("#picture").get_attribute("data-frame") == "5")
        drag(boxes[4, :2], boxes[4, :2] + boxes[4, 2:])
        until(lambda: browser.switch_to.active_element.get_attribute("placeholder"))
        ActionChains(browser).send_keys(label, Keys.ENTER).perform()
        until(lambda: label in find("#hint").text and find("#status").text == "Tracked and saved")
        (key,) = read_keyframes(path)
        assert (key.frame, key.label) == (5, label)
        assert key.box == pytest.approx(boxes[4], abs=1)

        find("#doubt").click()
        until(lambda: find("#picture").get_attribute("data-frame") == find("#number").get_attribute("value") != "5")
        number = int(find("#number").get_attribute("value"))
        x, y, w, h = requests.get(f"{url}boxes/{number}").json()[0]["box"]
        drag((x + w, y + h / 2), (x + w + 9, y + h / 2))
        until(lambda: len(read_keyframes(path)) == 2)
        assert {key.frame: key.box for key in read_keyframes(path)}[number] == pytest.approx((x, y, w + 9, h), abs=1)
        find("#undo").click()
        until(lambda: read_keyframes(path) == [key] and find("#export").is_enabled())

        Select(find("#format")).select_by_value("cvat")
        find("#export").click()
        until((tmp_path / "annotations.xml").exists)
        exported = read_keyframes(tmp_path / "annotations.xml")
        assert overlap(np.array([key.box for key in exported]), boxes).mean() > 0.7

        find("#add").click()
        head = boxes[number - 1]
        drag(*[head[:2] + head[2:] / 2] * 2)
        until(lambda: len(read_keyframes(path)) == 2)
        clicked = read_keyframes(path)[1]
        assert (clicked.id, clicked.frame) == (2, number)
        assert overlap(np.array(clicked.box), head) > 0.3  # the face, or the whole head
        assert not find("#error").is_displayed()


def test_only_the_mended_stretch_is_tracked_again_and_a_restart_goes_on(video, clip, tmp_path):
    path = tmp_path / "keys.csv"
    with annotating(video, path) as (project, url):
        stages = []
        for number in 6, 18, 12:
            requests.put(f"{url}targets/1/keyframes/{number}", json={"region": clip[1][number - 1].tolist()})
            stages.append(settled(project))
        _, before, after = stages
        assert list(after) == [(1, 5), (6, 11), (12, 17), (18, 24)]
        assert after[1, 5] is before[1, 5]
        assert after[18, 24] is before[18, 24]
        assert requests.post(f"{url}undo").json()["waiting"] == []
        archive = zipfile.ZipFile(io.BytesIO(requests.get(f"{url}export/yolo").content))
        assert "labels/train/frame_000023.txt" in archive.namelist()
    with annotating(video, path) as (project, url):
        assert requests.get(f"{url}state").json()["targets"][0]["keyframes"] == [[6, True], [18, True]]
        path.write_text("edited elsewhere")
        assert "another program" in requests.delete(f"{url}targets/1").text
        assert path.read_text() == "edited elsewhere"


def test_it_serves_this_video_alone_and_only_with_the_token(video, clip, tmp_path):
    foreign = "frame,id,x,y,w,h,note\n1,1,,,,,kept\n"
    (tmp_path / "keys.csv").write_text(foreign)
    with annotating(video, tmp_path / "keys.csv") as (_, url):
        root = url.rsplit("/", 2)[0]
        assert root.startswith("http://127.0.0.1:")
        for refused in (
            f"{root}/",
            f"{root}/state",
            f"{url[:-2]}/state",
            f"{url}static/..%2Fserver.py",
            f"{url}frames/25",
        ):
            assert requests.get(refused).status_code == 404
        for query in "", "?full":
            answer = requests.get(f"{url}frames/11{query}")
            assert np.abs(np.array(Image.open(io.BytesIO(answer.content)), int) - clip[0][10]).mean() < 7
            assert answer.headers["Frame-Time"] == "0.400"
        for region in [900, 900, 5, 5], ["a", 1, 2, 3], "1,2,3,4":
            assert requests.put(f"{url}targets/1/keyframes/2", json={"region": region}).status_code == 400
        assert requests.put(f"{url}targets/2/keyframes/2", json={"region": None}).ok
    assert (tmp_path / "keys.csv").read_text() == foreign
    assert read_keyframes(tmp_path / "keys.edited.csv") == [Keyframe(1, 1, None), Keyframe(2, 2, None)]
