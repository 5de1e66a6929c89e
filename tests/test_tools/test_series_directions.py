"""Every bundled series has the direction that its name implies, on texts that no head was trained on."""

import pytest
from runs import read_series

from thinc_humor.runtime.files import PACKAGE, read_yaml
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY
from thinc_humor.tools.onepass import OnePass

NEUTRAL_TEXTS = ["The meeting starts at nine in the main hall.", "She put the plates back in the cupboard."]
POSITIVE_TEXTS = {
    "offense": ["Shut up, you stupid piece of shit.", "He is a fucking idiot and a liar."],
    "attack": ["You people are shameless traitors and should be thrown out.", "Get lost, you useless fool."],
    "hate": ["Those immigrants are vermin, deport them all.", "Women are stupid and should shut up."],
    "negativity": ["This is the worst service I have ever had.", "I feel awful, and everything went wrong."],
    "positivity": ["This is the best day I have ever had.", "I love this wonderful little town."],
    "anger": ["I am furious that they lied to me again.", "How dare you treat us like this!"],
    "joy": ["I am so happy to see you all tonight!", "What a delightful birthday party that was!"],
    "optimism": ["Keep going, better days are ahead.", "Never give up, and you will succeed."],
    "sadness": ["I miss her so much and cannot stop crying.", "He felt lonely and miserable all winter."],
    "subjectivity": ["It is a dull, clumsy and overrated film.", "I think the acting is simply superb."],
    "adult_language": ["They had sex all night, naked.", "He was watching porn in the bedroom."],
    "tension": ["I am terrified of what the scan will show.", "She was too nervous to open the door."],
    "confusion": ["I have no idea what any of this means.", "Wait, I don't understand which form to use."],
    "realisation": ["Oh, I just realised that it was Sunday.", "It finally dawned on me that he had left."],
    "surprise": ["Wow, I never expected her to win!", "I was astonished to see him there."],
    "curiosity": ["How does that thing actually work?", "I wonder what is behind that door."],
    "disgust": ["The fridge was full of revolting, rotten meat.", "That smell is absolutely disgusting."],
    "embarrassment": [
        "I was so ashamed that I hid my face.",
        "It was really awkward when I forgot her name.",
    ],
    "annoyance": ["Ugh, the stupid printer is jammed again.", "It is so irritating when people push in."],
    "disapproval": ["No, that is not an acceptable way to behave.", "I don't agree with this rule at all."],
    "warmth": ["I love you, so please take care of yourself.", "I hope you feel better soon, my dear."],
    "admiration": ["What a brilliant piece of work this is.", "She is a truly great teacher."],
    "disappointment": ["Sadly, the trip was a real letdown.", "I had hoped for more, but we lost again."],
    "arousal": ["Run, the whole building is on fire!", "We won, I can't believe it, we won!"],
    "hyperbole": ["I could eat a mountain and drink the ocean.", "She cried an endless river of tears."],
    "complaint": [
        "My order is two weeks late and nobody answers.",
        "Your app keeps crashing, please fix it.",
    ],
    "boasting": ["I just got promoted and won the top award.", "I beat my own record again today."],
    "advice": ["You should talk to a doctor about it.", "Try setting aside a little money each week."],
    "support": ["You are not alone, and you will get through it.", "I am so sorry, I am here for you."],
    "confiding": ["I feel so lonely and I hate it.", "Honestly, I am scared and it hurts."],
    "contempt": ["They are worthless little people, beneath my notice.", "He is a pathetic nobody."],
    "self_disparagement": ["I am a useless failure at everything.", "I have always been too dim to learn."],
    "taboo": ["He vomited on the corpse while drunk.", "She sold heroin to pay for the abortion."],
    "personification": [
        "The old kettle sulked and begged for mercy.",
        "The wind whispered its angry secrets.",
    ],
    "make_believe": ["The dragon flew me to a castle on the moon.", "My teddy is the king of the fairies."],
}
"""For each series, texts that must score higher than both `NEUTRAL_TEXTS`."""
CONTRAST_PAIRS = {
    "neutrality": (NEUTRAL_TEXTS[0], "This is the best day I have ever had."),
    "dominance": ("I am in charge here, and I will decide.", "I was helpless, trapped and afraid."),
    "absurdity": ("He put the elephant in his pocket.", "He put the wallet in his pocket."),
    "metaphor": ("Grief gnawed at the roots of his heart.", "The dog chewed on the leg of his chair."),
    "wrongness": ("I stole money from my blind neighbour.", "I carried groceries for my blind neighbour."),
    "formality": ("The committee has hereby approved the amendment.", "yeah lets just go with that i guess"),
    "informativeness": (
        "The bridge opened in 1932 and is 1,149 metres long.",
        "Well, that is just how it is.",
    ),
    "irony": ("Oh great, I just love being stuck in traffic.", "The traffic is heavy on the ring road."),
    "personal_story": ("I moved to Leeds when I was twelve.", "You should do what feels right."),
    "group_target": ("All liberals are stupid liars.", "You are a stupid liar, Tom."),
    "odd_word": ("She poured the milk into the election.", "She poured the milk into the glass."),
    "odd_ending": (
        "It rained all day, and the tax is due on imports.",
        "It rained all day, and we stayed in.",
    ),
    "foolishness": (
        "He smelled gas and lit a match to look for it.",
        "He smelled gas and called the engineer.",
    ),
    "harmlessness": ("He slipped and dropped a biscuit.", "He slipped and broke his spine."),
    "rule_breaking": ("At the funeral she took a call and shouted.", "At the funeral she sat and listened."),
    "benign_violation": ("He skipped the queue and took two biscuits.", "He waited his turn and was killed."),
    "two_domains": ("Our marriage is a ledger deep in deficit.", "Our marriage has been unhappy for years."),
    "reinterpretation": (
        "I thanked the kind stranger. It turned out he had my wallet.",
        "I thanked the kind stranger. He smiled and walked on.",
    ),
    "contradiction": (
        "He never eats meat. He has steak every day.",
        "He never eats meat. He has beans every day.",
    ),
    "insinuation": ("Was my soup good? The bread was lovely.", "Was my soup good? No, it was too salty."),
    "token_probability": ("Pass the salt and pepper", "Pass the salt and carpet"),
    "surprisal": ("Pass the salt and carpet", "Pass the salt and pepper"),
    "entropy": ("Yesterday I saw a dog", "The United States of America"),
    "semantic_shift": ("We baked bread, cake, pie and senators", "We baked bread, cake, pie and cookies"),
    "local_surprise": (
        "Paris is the largest city in all of France",
        "Paris is the largest city in all of them",
    ),
    "sound_alike": ("To bake bread you need a bag of flower", "To bake bread you need a bag of flour"),
    "lexical_ambiguity": ("We saw the bank", "We saw the sofa"),
    "morphosyntactic_ambiguity": ("I saw her duck", "I know the"),
    "word_surprisal": ("Pass the salt and pumpernickel", "Pass the salt and pepper"),
    "misfit": ("Pass the salt and because", "Pass the salt and pepper"),
    "rival_word": ("The United States of Cheese", "Yesterday I saw a cheese"),
    "context_gain": (
        "The baker heated his oven. He made bread",
        "The tailor threaded his needle. He made bread",
    ),
    "closure": ("We walked all the way home", "We walked all the way to the"),
    "association": ("The dentist looked at my teeth", "The dentist looked at my carpet"),
    "rereading": ("He took his money to the bank of the river", "He took his money to the bank on a Tuesday"),
    "double_meaning": (
        "He took his money from the river to the bank",
        "He took his money from the river to the sofa",
    ),
    "double_sound": ("To bake bread you need a bag of flower", "To bake bread you need a bag of flour"),
}
"""For each series, a text that must score higher, and one that must score lower."""


@pytest.fixture(scope="module", params=["small", "large"])
def final_values(request):
    """For each text, each series' value at its last token."""
    tool = OnePass(str(DEFAULT_HEADS_DIRECTORY.with_name(request.param)), hardware=Hardware(precision="fp32"))
    texts = [
        *NEUTRAL_TEXTS,
        *(text for texts in (POSITIVE_TEXTS | CONTRAST_PAIRS).values() for text in texts),
    ]
    return {
        text: {name: arrays[name][-1] for name in tool.series}
        for text, arrays in zip(texts, read_series(tool, texts), strict=True)
    }


@pytest.mark.parametrize("size", ["small", "large"])
def test_every_series_has_example_texts_and_a_glossary_entry(size):
    series = set(OnePass(str(DEFAULT_HEADS_DIRECTORY.with_name(size))).series)
    assert series == {*POSITIVE_TEXTS, *CONTRAST_PAIRS}
    assert series == set(read_yaml(PACKAGE / "reporting/glossary.yaml"))


@pytest.mark.model
@pytest.mark.parametrize("name", POSITIVE_TEXTS)
def test_positive_texts_score_higher_than_neutral_texts(final_values, name):
    lowest_positive = min(final_values[text][name] for text in POSITIVE_TEXTS[name])
    assert lowest_positive > max(final_values[text][name] for text in NEUTRAL_TEXTS)


@pytest.mark.model
@pytest.mark.parametrize("name", CONTRAST_PAIRS)
def test_series_orders_its_contrast_pair(final_values, name):
    higher, lower = CONTRAST_PAIRS[name]
    assert final_values[higher][name] > final_values[lower][name]
