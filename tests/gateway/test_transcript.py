from workbench.gateway.calls import Reply, Request, Tokens
from workbench.gateway.transcript import Transcript


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def add(transcript, messages, text, prompt=(0,), sampled=(0,)):
    tokens = Tokens(list(prompt), list(sampled), [-1.0] * len(sampled))
    transcript.add(Request(messages), Reply(assistant(text), "stop", tokens=tokens), 0, 0)


def test_calls_merge_only_where_the_tokens_match():
    transcript = Transcript()
    add(transcript, [user("a")], "b", [1, 2], [3, 4])
    add(transcript, [user("a"), assistant("b"), user("c")], "d", [1, 2, 3, 9, 5], [6])
    add(transcript, [user("a"), assistant("b"), user("e")], "f", [1, 2, 3, 4, 7], [8])
    assert [turn.sequence for turn in transcript.turns] == [0, 1, 0]
    assert [sequence.ids for sequence in transcript.sequences] == [[1, 2, 3, 4, 7, 8], [1, 2, 3, 9, 5, 6]]
    assert [(span.turn, span.start) for span in transcript.sequences[0].spans] == [(0, 2), (2, 5)]


def test_a_sliding_window_shows_each_message_once():
    transcript = Transcript()
    add(transcript, [user("one")], "1")
    add(transcript, [user("one"), assistant("1 "), user("two")], "2")
    add(transcript, [user("two"), assistant("2"), user("three")], "3")
    assert [message["content"] for message in transcript.messages] == ["one", "1", "two", "2", "three", "3"]
    assert [(turn.message, turn.rewritten) for turn in transcript.turns] == [(1, False), (3, False), (5, True)]


def test_a_reply_that_comes_back_in_other_words_is_shown_once_and_another_text_is_shown():
    transcript = Transcript()
    add(transcript, [user("one")], "print(1)")
    history = [user("one"), assistant("print(1)\nCalling tools: […]"), user("Observation: 1")]
    add(transcript, history, "2")
    add(transcript, [*history, assistant("The agent's own"), user("three")], "3")
    shown = [message["content"] for message in transcript.messages]
    assert shown == ["one", "print(1)", "Observation: 1", "2", "The agent's own", "three", "3"]
    assert [turn.rewritten for turn in transcript.turns] == [False, True, True]
