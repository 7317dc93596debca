"""Moments follow from a story."""

from typing import get_args

from jan_conformance.protocol.stories import STORIES, Story, StoryReply, Wait, distinct_moments, every_moment


def test_a_new_story_has_its_points_without_a_list():
    story = Story("new", (StoryReply("unavailable"), StoryReply("calls", ("write", "look")), StoryReply("refusal")))

    waits = "start model retry model arguments prompt call model end"
    assert [point.wait for point in story.points] == waits.split()
    assert [moment.state for moment in story.moments if moment.crosses_the_end] == ["as the turn fails"]
    assert [moment.state for moment in story.moments if moment.idle] == ["before the turn", "just failed"]


def test_a_default_run_parks_at_every_kind_of_point_and_shares_a_write_with_each_kind_of_line():
    parked = [moment for moment in distinct_moments() if not moment.racing]

    assert {moment.wait for moment in parked} == set(get_args(Wait))
    assert {moment.wait for moment in parked if moment.reply.by_child} == {"model", "prompt", "call"}
    assert {moment.wait for moment in distinct_moments() if moment.racing} >= {"start", "prompt", "call"}


def test_a_name_finds_one_moment():
    assert len({(moment.story.name, moment.name) for moment in every_moment()}) == len(every_moment())


def test_a_lead_in_has_no_moments():
    story = STORIES["compaction"]

    assert {moment.reply.act for moment in story.moments} == {"overflow", "text"}
