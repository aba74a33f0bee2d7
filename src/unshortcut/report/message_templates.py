"""The message template for each code of a `Reason`.

Besides Python's format specifications, a field can have one of these:

    label, labels, the labels: The display name of a label, or of several.
    name: A name in quotation marks.
    few, many: The first 5 or 20 items of a list.
    or count: One or two concepts, or else their number.
    range: Two numbers, or one if they are equal.
    +NOUN: A count of NOUN.
    list:WORD: The messages of a list, joined by WORD.
"""

_AUDIT = {
    "subject: bias": "Bias@C",
    "subject: pull": "The one-vs-rest bias for {label:label}",
    "subject: label gap": "The gap in accuracy on texts labelled {label:label}",
    "subject: errors": "The shift of errors to {towards:label} on texts labelled {label:label}",
    "subject: pooled errors": "The shift of errors to {towards:label} on all other texts",
    "subject: reliance": "The reliance on it",
    "accepted": "This association is accepted, so it does not fail the gate.",
    "relies on a part": "Pooled, it shows no clear bias, but the model relies on {parts:few}.",
    "figure": "{subject} is {value:+.1f} points (95% confidence interval {low:+.1f} to "
    "{high:+.1f})",
    "proven": "{figure}: significant, and at least the tolerance of {tolerance:g}.",
    "within tolerance": "Any bias is within the tolerance of {tolerance:g} points.",
    "one class proves nothing": "The model predicts one class only, so a small bias proves "
    "nothing.",
    "chance proves nothing": "The model is not clearly better than chance, so a small bias proves "
    "nothing.",
    "one label": "{figure}. One label alone cannot rule out a bias.",
    "could be chance": "{subject} is over the tolerance, but is not significant.",
    "could be chance among": "{subject} is over the tolerance, but is not significant after the "
    "correction for {tests:,} tests.",
    "not ruled out": "The rows cannot rule out a bias over the tolerance of {tolerance:g} points.",
    "expected": "Declared to affect the label: measured, but never gated or mitigated.",
    "labels left out": "Left out for too few independent rows with the concept, or without it: "
    "{labels:the labels}.",
    "label association": "In these rows the concept is associated with {labels:the labels}.",
    "unknown in every row": "The concept is unknown in every row. Tag some rows.",
    "in no row": "No row has the concept. Check its tags, or add rows that have it.",
    "in every row": "Every tagged row has the concept. Add rows without it.",
    "empty stratum": "No row labelled {labels:labels} {side} the concept. Add such rows, or merge "
    "rare labels.",
    "one row in a stratum": "Only one independent row labelled {labels:labels} {side} the "
    "concept. Add such rows, or merge rare labels.",
    "longer": "Texts with this concept are longer (median {within:,.0f} characters against "
    "{without:,.0f}).",
    "shorter": "Texts with this concept are shorter (median {within:,.0f} characters against "
    "{without:,.0f}).",
    "lengths apart": "The lengths hardly overlap, so length cannot be told from the concept.",
    "length adjusted": "Among texts of similar length the estimate is {value:+.1f} points "
    "({ci_low:+.1f} to {ci_high:+.1f}), so {outcome}.",
    "length: holds": "the finding holds",
    "length: fades": "the finding does not hold: length explains most of it",
    "length: unclear": "the rows cannot tell whether the finding holds",
    "overlaps": "It is hard to tell from {other!r}, which is in {within:.0%} of the texts with "
    "this concept and {without:.0%} of the rest. Either could be the cause.",
    "unmatched keywords": "No text has the keyword {words:many}.",
    "confounded part": "It differs from the rest, but not clearly without the texts that have "
    "{parts:few}.",
    "a part is biased": "Pooled, the pack shows no clear bias, but {part!r} does.",
    "a part favours": "Pooled, the pack shows no clear bias, but {part!r} does, towards the label "
    "{label:label}.",
    "parts inconclusive": "That is pooled: {count} of its {parts} parts are inconclusive.",
    "unknown predictions": "{count:+prediction} of a class that no row is labelled with "
    "({classes:few}), counted as wrong. Check that labels and predictions name the classes alike.",
    "of the baseline": "Baseline: {note}",
    "of train": "Train: {note}",
    "no group": "{count:+row} with no group, each taken as independent.",
    "equal texts": "Equal texts count as one group: {count:+repeat} of an earlier text.",
    "changes uncorrected": "Changes against the baseline use the tags as they are, with no "
    "correction.",
    "low support": "Too few independent rows to tell accuracy from chance: {labels:the labels}.",
    "several outputs": "Each of {outputs:many} is tested as a yes or no, with one correction for "
    "multiple testing over all of them.",
    "weak outputs": "Not clearly better than chance: {outputs:many}. Test the others one at a "
    "time with `one_label` (--one-label).",
    "cause not tested": "cause not tested",
    "cause: moves": "in the flip test it shifts predictions towards {label:label}",
    "cause: no effect": "the flip test on {pairs:,} pairs shows no clear effect",
}
_EDITS = {
    "words edited": "For {concept!r}, these words were edited: {words:many}.",
    "not edited": "Not tested: {concepts:many}. They have no words to edit, or the budget is too "
    "small for them. Give their keywords, or raise it.",
    "score range": "The model's score runs from {low:.3g} to {high:.3g} on these texts. Effects "
    "are in percent of that range, and a prediction is whether the score is in its upper half.",
    "words cut": "The budget was too small to try each word of {pack!r}.",
    "templates cut": "The budget reached {filled} of the {listed} templates of {pack!r}.",
    "swaps without controls": "{pack!r} has no two control words for the swaps in {count:+text}, "
    "so every change there counts.",
    "no swaps": "No swap was made for {pack!r}: no text has a word of it that can be swapped, or "
    "the budget is too small.",
    "members not edited": "Not tested in {pack!r}: {members:many}. They need texts in which they "
    "can be edited, or a larger budget.",
}
_SCAN = {
    "half predicts": "The {which} text of each pair alone predicts the label: a surrogate gets "
    "{accuracy:.1f}% from it, where chance is {chance:.1f}%.",
    "half does not predict": "The {which} text of each pair alone was not found to predict the "
    "label: a surrogate gets {accuracy:.1f}% from it, where chance is {chance:.1f}%.",
    "sampled": "Searched a sample of {searched:,} of the {count:,} {what}.",
    "no encoder": "With no encoder, clusters of words were not searched, and words that carry the "
    "label's own meaning are not listed apart.",
    "no probes": "The budget was too small to try names, places and identities beyond the texts.",
    "columns skipped": "Not searched, as they hold ids, measures, or the labels or predictions "
    "again: the columns {columns:many}.",
    "cues untested": "The query budget left {count:,} more label-associated cues without a "
    "reliance test.",
    "needs review": "These suspects need a review: {concepts:few}.",
    "no counter-examples": "Too few rows have {concepts:few} with another label, so relying on it "
    "would cause no errors. Scan with the model, add such rows, or answer it as meaning.",
    "target rows": "With the fix and without it, the model also trains on the {count:,} rows of "
    "`target_data`.",
    "ood loss": "loses {cost:.1f} points of {metric} on the rows of `elsewhere` (standard error "
    "{error:.1f})",
    "out-of-domain veto": "No fix was applied, since the best one {fault}. Label some rows from "
    "that source and pass them as `target_data`, or raise `accuracy_budget`.",
    "no offsets": "Offsets and weights were not tried: {why}.",
    "scan found": "A scan found {concepts:many}, which cost little to erase.",
    "too costly to fix": "Not fixed, since that would cost more than the budget: {concepts:many}. "
    "Check whether they are the label's meaning, or raise `accuracy_budget`.",
    "waiting": "Waiting for an answer: {concepts:many}. Say which are shortcuts with "
    "`scan_.answer`, and fit again with its result as `concepts`.",
    "left as meaning": "Also without an answer, but likely to be meaning: {concepts:few}.",
}
_GATE = {
    "one class": "The model predicts one class only.",
    "one class in edits": "The model predicts one class only. Add texts of another label.",
    "chance": "The model is not clearly better than chance: its balanced accuracy is "
    "{accuracy:.1f}%.",
    "less accurate": "The baseline is clearly more accurate: {before:.1f}% against {after:.1f}%, "
    "which is beyond the budget of {budget:g} points.",
    "worse": "Worse than the baseline: {concepts:few}.",
    "new shortcut": "A shortcut that the baseline did not have: {concepts:few}.",
    "shortcut": "Shortcut: {concepts:few}.",
    "inconclusive": "Inconclusive: {concepts:few}.",
    "nothing tested": "No concept could be tested, since there are too few independent {unit}s "
    "with it or without it.",
    "all expected": "No concept could be tested. Each is marked expected.",
    "not enough evidence": "There is not enough evidence: a bias of {limit:g} points on "
    "{concepts:few} is not ruled out.",
    "more rows needed": "A conclusive test would need about {count:,} more {unit}s like these.",
    "accept weak": "To accept that, add --accept-weak.",
    "detectable effect": "The minimum detectable {subject} (at 80% power) is {sizes:range} points.",
    "association accepted": "The association with {concept!r} is accepted (`accept_association`): "
    "its bias is {value:+.1f} points (95% confidence interval {low:+.1f} to {high:+.1f}).",
    "association inconclusive": "The bias on {concept!r} is inconclusive: {value:+.1f} points "
    "(95% confidence interval {low:+.1f} to {high:+.1f}).",
    "trusts tags": "It assumes that the unchecked automatic tags for {concepts:few} are right.",
    "untested": "These could not be tested: {concepts:few}.",
    "old shortcut": "Still a shortcut, but not clearly worse than the baseline: {concepts:few}.",
    "one label tested": "Only one label could be tested for {concepts:few}.",
    "unstable predictions": "Predictions change in many pairs, though in no clear direction: "
    "{concepts:few}.",
    "parts underpowered": "That is pooled. No test is conclusive for {concepts:few}.",
    "inconclusive suspects": "Inconclusive: {concepts:few}.",
}
_SELECTION = {
    "no better than chance": "not clearly better than chance",
    "costs accuracy": "costs {cost:.1f} points of {measure}",
    "costs recall": "costs {cost:.1f} points of {measure} on {label:label}",
    "not needed": "fixes a model that shows no shortcut",
    "no less biased": "is no less biased than its baseline",
    "worsens concepts": "makes {concepts:few} worse",
    "raises association": "associates a concept more strongly with a label",
    "leaves over half": "leaves over half of the bias",
    "has shortcuts": "has a shortcut on {concepts:few}",
    "drops rows": "drops rows, where another fix works without that",
    "most accurate": "Use {name:name}: no concept's bias could be measured on the validation set, "
    "and it is the most accurate there ({accuracy:.1f}%).",
    "keep: no fix is better": "Keep {name:name}: no fix clearly beats it within the budgets. On "
    "the validation set its mean bias on {concepts:or count} is {bias:.1f} points, at "
    "{accuracy:.1f}% accuracy.",
    "keep: no model is better": "Keep {name:name}: no model is clearly less biased within the "
    "budgets. On the validation set its mean bias on {concepts:or count} is {bias:.1f} points, at "
    "{accuracy:.1f}% accuracy.",
    "use": "Use {name:name}: on the validation set it takes the mean bias on {concepts:or count} "
    "from {bias_before:.1f} to {bias:.1f} points, and accuracy from {accuracy_before:.1f} to "
    "{accuracy:.1f}%.",
    "stratum accuracy": "Group-balanced accuracy, which a shortcut cannot raise, goes from "
    "{before:.1f} to {after:.1f}%.",
    "partial: bias left": "The fix is partial: Bias@C on {concepts:few} is still over the "
    "tolerance.",
    "partial: unbalanced": "The fix is partial: its training set could not be fully balanced.",
    "gain may be chance": "Those rows cannot tell it from its baseline, so the gain may be chance.",
    "too costly": "{name:name} would bring that to {bias:.1f}, but {cost}.",
    "overall cost": "The fix costs {cost:.1f} points of overall accuracy on the validation set, "
    "which is over the budget of {budget:g}.",
    "fails the gate": "It still has a shortcut on {concepts:few}, and so fails the gate.",
    "all are chance": "No candidate is clearly better than chance.",
    "name the concepts": "Nobody has said that {concepts:few} should not matter, so a fix may "
    "cost next to nothing. Name it in `concepts.file`, as `unshortcut review` does.",
    "widen the budgets": "Widen the budgets under `select`: {name:name} shows no shortcut, but "
    "{cost}.",
    "add methods": "Add {methods:list:,} to `training_sets.methods`, and to the model's own "
    "`methods`.",
    "add a strength": "Add {strength:g} to `training_sets.offset_strengths`.",
    "nothing to fix": "{name:name} is the most accurate on the validation set ({accuracy:.1f}%). "
    "No fix was tried, since no concept has been named or answered as a shortcut.",
    "under minimum": "has {measure} of {value:.1f}%, under the minimum of {floor:g}",
    "recall under minimum": "has a recall of {value:.1f}% for {label:label}, under the minimum of "
    "{floor:g}",
    "accept the association": "The model does not rely on the words of {concepts:few}, but its "
    "errors are still associated with them. Is that acceptable? If so, set "
    "`concepts.accept_association: {concepts}` in the params.",
    "check the labels": "Check the rows that have {concepts:few} and an unusual label for it, "
    "since wrong labels gather there, and add more such rows.",
}
_SINGLE_MODEL = {
    "asked for": "It was asked for.",
    "on held-out rows": "On the validation set it {fault}.",
    "stronger fix": "`method={method!r}` would leave a bias of {bias:.1f}, but {cost}.",
    "best tried": "It is the best of those tried.",
    "rows unchanged": "The rows are unchanged.",
    "no concept": "There is no concept to fix.",
    "could not be tried": "No fix could be tried on a part of the rows.",
    "cost unmeasured": "There is no validation set to measure a fix's cost. Name the concepts, or "
    "set `folds`.",
    "can be erased": "{concepts:few} can be erased from the texts.",
    "associated": "The label is associated with {concepts:few}.",
    "not associated": "The label is not clearly associated with {concepts:few}.",
    "no fix helps": "The model is biased on {concepts:few}, but no fix helps within the accuracy "
    "budget.",
    "raise the budget": "Raise `accuracy_budget`, or name a method.",
    "name it": "If that should not affect the label, name it in `concepts`.",
    "no clear bias": "The validation set shows no clear bias on {concepts:few}.",
    "bias untested": "{concepts:few} could not be tested: that needs a label that has rows with "
    "the concept and rows without it, and an association between the concept and the labels.",
}
_PROMOTION = {
    "gate failed": "It fails the gate on the validation set.",
    "gate passed": "It passes the gate on {count:,} validation rows and on test",
    "but accepted": "{passed}, where `accept_association` exempts the Bias@C of {concepts:few}.",
    "but underpowered": "{passed}, but a bias of {limit:g} points on {concepts:few} is not ruled "
    "out.",
    "but inconclusive": "{passed}. A large shortcut on {concepts:few} is ruled out, but not a "
    "small one.",
    "but low support": "{passed}, but too few rows are labelled {labels:labels} to test them.",
    "all clear": "{passed}, with every concept clear.",
    "vetoed": "It passes on the validation set, but on {splits} it has a shortcut on "
    "{concepts:few}.",
    "joint shortcut": "{concepts:many} go with the same label, and show a shortcut when they are "
    "tested together.",
    "over budget": "Against the same model without the fix, it {faults:list:, and}.",
    "loses recall": "loses {cost:.1f} points of recall for {label:label} on {split}",
    "loses accuracy": "loses {cost:.1f} points of {metric} on {split}",
    "accept the loss": "Check that no accepted concept is part of the label's meaning, and add "
    "labelled counter-examples as `data.target_data`. To accept the loss, set "
    "{settings:list: and}.",
    "stale params": "params.yaml has changed in {sections:many}.",
    "stale concepts": "A concept file has changed.",
    "stale stages": "The stages {stages:many} have not run on their current inputs.",
    "vetoed on test": "It passes on the validation set, but fails on test.",
    "after a veto": "No other candidate replaces it, since choosing by the test set would "
    "invalidate the test. To train and to test, add counter-examples: rows that have "
    "{concepts:few} and an unusual label for it.",
    "suspects pending": "A model that is trained on these rows would rely on {concepts:few}. Only "
    "you can say which of them should not decide the label.",
    "review": "Run `unshortcut review` to say which suspects are shortcuts, and then `dvc repro`.",
    "scan passed": "No concept has to be ignored, and no suspect is pending. The scan of train "
    "would have found a word in a tenth of the texts that shifts their labels by {detectable:.0f} "
    "points.",
    "not reviewed": "Not reviewed: {concepts:few}, with a reliance of up to {reliance:.0f} points.",
    "scan too weak": "No suspect is pending, but train has too few rows for its scan to rule out "
    "a shortcut of {limit:g} points.",
    "minimums missed": "On {split} it {faults:list:, and}.",
    "reach the minimums": "Add rows or a stronger model, or lower the minimum under `select`.",
    "champion fails": "The champion ({name}) fails the gate on the current rows. {reason}",
    "not clearly better": "It is not clearly better than the champion.",
    "the better stands": "Both fail the gate, and it is the better of the two.",
    "choose by hand": "The champion fails the gate, and the winner costs more than the budgets. "
    "To take the winner anyway, run `unshortcut promote winner --reason TEXT`.",
    "try another model": "Check the labels, add rows, or try another model.",
    "check the test rows": "Check that the test rows are enough, and are labelled as train is.",
    "name a testable concept": "Name a concept that some dev rows have and others lack, or add "
    "rows.",
    "add rows": "Add counter-examples: rows that have {concepts:few} and an unusual label for it.",
    "accept the risk": "To accept the risk, set `select.require_evidence: false`.",
    "the champion": "the champion ({name}, on {rows:,} rows)",
    "champion unavailable": "The champion cannot be evaluated. {fault}",
    "repair the champion": "Fix that, or delete the alias, and run again.",
    "too few to compare": "Too few validation rows can be compared with {champion}.",
    "add rows new to the champion": "Add rows that the champion has not trained on.",
    "worse than the champion": "Against {champion} it is {faults:list:, and}.",
    "more biased": "more biased on {concepts:few}",
    "points less accurate": "{cost:.1f} points less accurate",
    "points less recall": "{cost:.1f} points lower in recall on {label:label}",
    "keep the champion": "Keep the champion.",
    "beside the champion": "Against {champion} its accuracy differs by {gain:+.1f} points.",
    "fairer than the champion": "Against {champion} its accuracy differs by {gain:+.1f} points, "
    "and it is less biased on {concepts:few}.",
    "cannot rule out": "The rows cannot rule out {doubts:list: or}.",
    "more bias": "more bias on {concept!r}",
    "a loss beyond the budget": "a loss of accuracy beyond the budget",
    "on all rows": "Validation and test together: {message}",
}
_PROGRESS = {
    "split again": "The proportions or the seed have changed, so the rows are split again.",
    "part left out": "There is no file {path}, so the part {part!r} is left out.",
    "on counterfactuals": "Counterfactuals: {remark}",
    "pairs in train": "{count:,} flip-test pairs have a text that is in train.",
    "pairs unused": "{count:,} pairs are for concepts that this study lacks, and are left out.",
    "no pairs": "No pairs for {concept!r}: {why}.",
    "definitions kept": "Kept the definitions of {concepts:few}.",
    "new suspects": "New suspects, which are not used: {concepts:few}.",
    "concepts": "Concepts: {concepts:many}.",
    "tagged": "{concept!r}: present in {present:,} rows, unknown in {unknown:,}.",
    "tag accuracy": "Accuracy {accuracy:.1f}%.",
    "not skewed": "{count} of {of} concepts show no label skew in train, and get no sets of their "
    "own.",
    "base set": "The train rows of {parts:few}, unchanged.",
    "not possible": "Not possible: {why}.",
    "set": "{name}: {rows:,} rows. {note}",
    "partial set": "{name}: {rows:,} rows, partial. {note}",
    "set not built": "{name}: {note}",
    "does not apply": "{name}: left out, since {method} does not apply to the kind {kind}.",
    "cell": "[{done}/{of}] {name}: {status}",
    "cached": "reused from the cache",
    "trained": "trained in {seconds:.0f} s",
    "trained, with time left": "trained in {seconds:.0f} s, about {minutes:.0f} min left",
    "trained on a node": "trained on the node {node}",
}
MESSAGES = {
    "joined": "{reasons:list:}",
    **_AUDIT,
    **_EDITS,
    **_SCAN,
    **_GATE,
    **_SELECTION,
    **_SINGLE_MODEL,
    **_PROMOTION,
    **_PROGRESS,
}
