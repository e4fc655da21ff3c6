"""Every action, by screen. The keys, the key bar, the palette and the help all come from here."""

from typing import NamedTuple

from textual.binding import Binding, BindingType
from textual.keys import key_to_character


class Action(NamedTuple):
    keys: str
    action: str
    """Runs the screen's `action_NAME`, while the screen's `can(NAME)` is true."""
    description: str
    hint: str = ""
    """A word for the key bar, which shows as many as fit, in this order."""


_CONTROL = [
    Action("s", "stop", "Stop the run after a checkpoint, or take it out of the queue", "stop"),
    Action("S", "stop_now", "Stop the run at once"),
    Action("R", "resume", "Resume the run from its last checkpoint", "resume"),
    Action("E", "export_model", "Export the run's best model, ready to serve"),
    Action("T", "playground", "Playground: talk to the starting and the trained model", "talk"),
    Action("B", "new_run_from", "Begin a new run from one of its checkpoints"),
    Action("W", "share", "Write its report as one HTML page, to share"),
]

ACTIONS = {
    "everywhere": [
        Action("ctrl+r", "sign_in", "Reconnect now, and let ssh ask for a password or a host key"),
        Action("escape", "back", "Back", "back"),
        Action("question_mark", "help", "Help", "help"),
        Action("q", "quit", "Quit; runs keep running", "quit"),
    ],
    "runs": [
        Action("enter", "open", "Open the run", "open"),
        Action("n", "new", "New run: the wizard, from a task file, a recipe or a config", "new"),
        Action("Q", "start_queue", "Start the queue again, after a reboot", "start the queue"),
        Action("J", "move(1)", "Move it later in the queue", "reorder"),
        Action("K", "move(-1)", "Move it earlier in the queue"),
        Action("i", "inspect", "Inspect the run's episodes", "episodes"),
        *_CONTROL,
        Action("c", "compare", "Compare this run with the marked ones, or its model before and after", "compare"),
        Action("v", "table", "Table of settings over seeds, for the marked runs or for this run's sweep", "table"),
        Action("space", "mark", "Mark the run for comparing, tagging or deleting, or remove the mark", "mark"),
        Action("z", "sort", "Sort by age, held-out reward, name, state or cost", "sort"),
        Action("r", "rename", "Rename the run", "rename"),
        Action("t", "tag", "Tag the run, or the marked ones", "tag"),
        Action("a", "note", "Add or edit the run's note", "note"),
        Action("d,delete", "delete", "Delete the run, or the marked ones, after seeing what that frees", "delete"),
        Action("C", "clone", "Clone the run: the wizard, from its config", "clone"),
        Action("slash", "filter", "Filter the runs by name, tag, note, host, model or state", "filter"),
        Action("o", "open_path", "Open a run by its path, or by HOST:PATH", "open a path"),
        Action("H", "host", "Save a host, so that its runs are listed, or forget one", "host"),
        Action("D", "demo", "Start the demo: a small model learns to use a calculator", "demo"),
        Action("y", "copy", "Copy the run's path"),
    ],
    "start": [Action("enter,right", "choose", "Start from this", "start")],
    "wizard": [
        Action("enter", "choose", "Change the setting, or do what the row says", "choose"),
        Action("right,l,n", "step(1)", "Next step", "step"),
        Action("left,h,p", "step(-1)", "Previous step"),
        *(
            Action(str(at + 1), f"go({at})", f"To {name}")
            for at, name in enumerate(("Tasks", "Model", "Agent", "Reward", "Hardware", "Training", "Review"))
        ),
        Action("v", "input", "See what an agent or a reward receives", "input"),
        Action("s", "starter", "Write a starter agent or reward, in a new file", "starter"),
        Action("plus,equals_sign", "weigh(1)", "Raise the component's weight", "weight"),
        Action("minus", "weigh(-1)", "Lower the component's weight"),
        Action("J", "shift(1)", "Move the component or service down", "move"),
        Action("K", "shift(-1)", "Move it up"),
        Action("d,delete", "remove", "Remove it", "remove"),
        Action("r", "rename", "Rename it", "rename"),
        Action("d,delete", "reset", "Reset the setting to its default", "default"),
        Action("u", "undo", "Undo the last change", "undo"),
        Action("tab,shift+tab", "pane", "Go to the other pane, to scroll it", "pane"),
        Action("t", "again", "Try this step again", "try again"),
        Action("w,ctrl+s", "save", "Save the config", "save"),
        Action("z", "zoom", "Give the right pane the whole width", "zoom"),
        Action("e", "editor", "Edit the YAML in $EDITOR"),
        Action("y", "copy", "Copy the YAML"),
        Action("ctrl+j", "line_break", "While typing: a line break"),
    ],
    "monitor": [
        Action("F", "fix", "Make the change that the diagnosis suggests, and resume", "fix and resume"),
        Action("enter", "concerned", "Open the episodes that the alert concerns", "those episodes"),
        Action("slash", "search", "Search this log, from its end", "search"),
        Action("n", "match(1)", "Next match in the log", "match"),
        Action("p", "match(-1)", "Previous match in the log"),
        Action("o", "other_log", "Next process's log", "other log"),
        Action("a", "alerts", "Alerts, with their evidence and suggested fixes", "alerts"),
        Action("right,l,N", "cursor(1)", "Cursor to the next step", "step"),
        Action("left,h,P", "cursor(-1)", "Cursor to the previous step"),
        Action("L", "leap(1)", "Cursor a tenth of the run later"),
        Action("H", "leap(-1)", "Cursor a tenth of the run earlier"),
        Action("enter,i", "inspect", "Inspect the step under the cursor", "inspect"),
        Action("v", "parent", "Show the curve as a continuation of the run that it started from", "parent"),
        Action("tab", "tab(1)", "Next tab", "tab"),
        Action("shift+tab", "tab(-1)", "Previous tab"),
        *_CONTROL,
        Action("b", "behaviours", "Behaviours: what the model learned, and which reward favours it", "behaviours"),
        Action("t", "tasks", "Tasks: which are solved, and which give a learning signal", "tasks"),
        Action("r", "lab", "Reward lab: audit the rewards, and try edits on this run", "rewards"),
        Action("C", "compare", "Compare: before against after, or against another run", "compare"),
        Action("c", "choose_metric", "Chart a metric, by a part of its name", "chart"),
        Action("right_square_bracket", "metric(1)", "Chart the next metric", "metric"),
        Action("left_square_bracket", "metric(-1)", "Chart the previous metric"),
        Action("plus,equals_sign", "zoom(1)", "Zoom in on the cursor", "zoom"),
        Action("minus", "zoom(-1)", "Zoom out"),
        Action("m", "smooth", "Smooth the curve: 0.6, 0.9, 0.99, not at all", "smooth"),
        Action("z", "enlarge", "Maximise the chart, then the tab, then show both", "enlarge"),
        Action("slash", "find", "Find episodes", "find"),
        Action("y", "copy", "Copy the run's path"),
    ],
    "inspector": [
        Action("l", "token(1)", "Next token, in the token view", "token"),
        Action("h", "token(-1)", "Previous token, in the token view"),
        Action("u", "unlikely", "Go to the least likely sampled token, then the next", "unlikely"),
        Action("o", "in_step", "Show this match in its step and group", "in its step"),
        Action("n", "episode(1)", "Next episode", "episode"),
        Action("p", "episode(-1)", "Previous episode"),
        Action("i", "images", "The episode's images, on the whole screen", "images"),
        Action("right", "turn(1)", "Next turn", "turn"),
        Action("left", "turn(-1)", "Previous turn"),
        Action("t", "view('tokens')", "Tokens: exactly what was trained on", "tokens"),
        Action("T", "view('turns')", "Turns: the episode with one line for each", "skim"),
        Action("d", "view('diff')", "Diff with the group's best, or with the pinned episode", "diff"),
        Action("slash", "filter", "Find episodes with a filter", "find"),
        Action("c", "count", "Count the matches, or all episodes, by a field", "count"),
        Action("W", "behaviours", "Behaviours: what the model learned, and which reward favours it"),
        Action("K", "tasks", "Tasks: which are solved, and which give a learning signal"),
        Action("r", "lab", "Reward lab, on this episode", "reward lab"),
        Action("s", "save_case", "Save as a case, with the score that it should have had", "save as case"),
        Action("R", "replay", "Play the episode again from this turn, in the Playground", "replay"),
        Action("N", "step(1)", "Next step", "step"),
        Action("P", "step(-1)", "Previous step"),
        Action("right_square_bracket", "group(1)", "Next group", "group"),
        Action("left_square_bracket", "group(-1)", "Previous group"),
        Action("f", "follow", "Follow this task across the steps", "follow task"),
        Action("w", "view('workspace')", "Workspace: the files that the agent left", "workspace"),
        Action("v", "view('raw')", "Raw: the episode's record", "raw"),
        Action("enter", "deeper", "Open the transcript, a fold, or a turn's tokens"),
        Action("z", "fold_all", "Unfold or fold everything"),
        Action("Z", "zoom", "Give the transcript the whole width"),
        Action("x", "pin", "Pin this episode as the other side of the diff"),
        Action("b", "bookmark", "Bookmark, or remove the bookmark", "bookmark"),
        Action("a", "note", "Add or edit a note"),
        Action("B", "bookmarks", "List the bookmarks"),
        Action("y", "copy('markdown')", "Copy the episode as Markdown", "copy"),
        Action("Y", "copy('json')", "Copy the episode as JSON"),
        Action("e", "export(False)", "Export the episode to a file"),
        Action("E", "export(True)", "Export the whole list to a file"),
    ],
    "behaviours": [
        Action("enter", "episodes", "Open its episodes", "episodes"),
        Action("r", "try_edit", "Try its edit in the Reward lab", "try the edit"),
        Action("w", "write_edit", "Write its edit to the config", "write it"),
        Action("R", "new_run", "Begin a new run from the last checkpoint before it began", "new run"),
        Action("l", "labels", "See and correct the judge's labels", "labels"),
        Action("s", "save", "Save it as a curve, an alert or a reward component of the next run", "save"),
        Action("a", "question", "Ask a question in words, which a judge answers for a sample", "ask"),
        Action("slash", "add", "Measure a filter of your own", "filter"),
        Action("u", "refresh", "Read the run again"),
        Action("y", "copy", "Copy its filter"),
    ],
    "labels": [
        Action("x", "flip", "Correct this label", "correct"),
        Action("enter", "episodes", "Open the episode", "episode"),
    ],
    "tasks": [
        Action("enter", "episodes", "Open its episodes", "episodes"),
        Action("space", "mark", "Mark the task, or remove the mark", "mark"),
        Action("a", "mark_alike", "Mark all tasks of the same kind, such as never solved", "all alike"),
        Action("x", "exclude", "Exclude the marked tasks from the next run, or include them again", "exclude"),
        Action("w", "weigh", "Give the marked tasks a weight in the next run", "weight"),
        Action("s", "source", "Next source of the mixture", "source"),
        Action("u", "refresh", "Read the run again"),
    ],
    "counts": [
        Action("enter", "episodes", "Open these episodes", "episodes"),
        Action("u", "refresh", "Read the run again"),
    ],
    "playground": [
        Action("enter", "type", "Type a prompt", "prompt"),
        Action("e", "edit", "Edit the message before the turn, and play again", "edit"),
        Action("n", "next_task", "Play the next held-out task", "next task"),
        Action("r", "again", "Play it again, with a different seed", "again"),
        Action("t", "task", "Play a task, by its id", "task"),
        Action("a", "model(0)", "Choose the left model"),
        Action("b", "model(1)", "Choose the right model", "checkpoint"),
        Action("tab,shift+tab", "pane", "Go to the other model, to scroll it", "pane"),
        Action("z", "fold", "Unfold or fold everything"),
    ],
    "table": [
        Action("enter", "curves", "Compare the runs of this row, with their curves", "its runs"),
        Action("W", "share", "Write the table as one HTML page, to share", "share"),
    ],
    "export": [Action("y", "copy", "Copy the result, with its commands", "copy")],
    "images": [
        Action("n,right,l", "image(1)", "Next image", "image"),
        Action("p,left,h", "image(-1)", "Previous image"),
    ],
    "review": [
        Action("a", "review('accepted')", "Accept the task, and go to the next", "accept"),
        Action("x", "review('rejected')", "Reject it, so that it is never trained on", "reject"),
        Action("e", "edit('prompt')", "Edit the task", "edit"),
        Action("r", "edit('reference')", "Edit its reference", "reference"),
        Action("u", "undo", "Undo the last change", "undo"),
        Action("tab", "pane", "Go to the other pane, to scroll it"),
    ],
    "compare": [
        Action("tab", "tab(1)", "Next tab", "tab"),
        Action("shift+tab", "tab(-1)", "Previous tab"),
        Action("enter", "read", "Give the two transcripts the whole screen", "read"),
        Action("n", "task(1)", "Next task whose result changed", "task"),
        Action("p", "task(-1)", "Previous task whose result changed"),
        Action("a", "choose('a')", "Make this evaluation A", "as A"),
        Action("b", "choose('b')", "Make this evaluation B", "as B"),
        Action("o", "add", "Add a run by its path, or by HOST:PATH", "add a run"),
        Action("x", "swap", "Swap A and B", "swap"),
        Action("c", "choose_metric", "Chart a metric, by a part of its name", "chart"),
        Action("right_square_bracket", "metric(1)", "Chart the next metric", "metric"),
        Action("left_square_bracket", "metric(-1)", "Chart the previous metric"),
        Action("m", "smooth", "Smooth the curves, or turn smoothing off", "smooth"),
        Action("y", "copy", "Copy the result as JSON"),
    ],
    "reward lab": [
        Action("x", "allow", "Allow the run's own code, or the calls to a judge", "allow"),
        Action("w", "write", "Write the edits to the config", "write"),
        Action("e", "type", "Type a response, or edit the probe's; Esc ends", "type"),
        Action("n", "episode(1)", "Try the next episode, or the next task", "next"),
        Action("p", "episode(-1)", "Try the previous episode, or the previous task"),
        Action("s", "save_case", "Save as a case, with the score that it should have had", "case"),
        Action("enter", "deeper", "Open the groups, the episode or the response", "open"),
        Action("plus", "weight(1)", "Raise the component's weight", "weight"),
        Action("minus", "weight(-1)", "Lower the component's weight"),
        Action("right_square_bracket", "component(1)", "Next component", "component"),
        Action("left_square_bracket", "component(-1)", "Previous component"),
        Action("right,l", "tab(1)", "Next tab", "tab"),
        Action("left,h", "tab(-1)", "Previous tab"),
        Action("equals_sign", "set", "Set the component's weight, gate or any other setting", "set"),
        Action("a", "add", "Add a component: a function of yours, or a built-in scorer", "add"),
        Action("m", "success", "Let this component decide whether an episode is solved"),
        Action("u", "undo", "Discard the edits", "undo"),
        Action("E", "edit", "Open the component's code, the config or the cases in $EDITOR", "editor"),
        Action("c", "config", "Choose another config", "config"),
        Action("S", "source", "Next source of the mixture", "source"),
        Action("A", "everything", "Re-score with every scorer, also those that have not changed"),
        *(
            Action(str(number + 1), f"show({number})", f"The {tab} tab")
            for number, tab in enumerate(("Try", "Probe", "Audit", "What if", "Cases"))
        ),
    ],
}

_KEY_NAMES = {
    **{"plus": "+", "minus": "-", "equals_sign": "="},
    **{"left": "←", "right": "→", "up": "↑", "down": "↓", "escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn"},
    **{"slash": "/", "question_mark": "?", "left_square_bracket": "[", "right_square_bracket": "]"},
}


def key_name(key: str) -> str:
    character = key_to_character(key)
    return _KEY_NAMES.get(key) or (
        character if character and character.isprintable() and character != " " else key.title()
    )


def bindings(screen: str) -> list[BindingType]:
    # Priority bindings run before the next key is looked at, so what is typed quickly after "/" reaches the prompt.
    return [
        Binding(each.keys, each.action, each.description, priority=True, id=f"{screen}.{each.action}")
        for each in ACTIONS[screen]
    ]
