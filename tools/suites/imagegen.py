"""Image prompts, each with questions that a vision model can put to the result.

Every case has a question whose answer is not "yes", so that a model that agrees with everything earns no full marks.
"""

from tools.answers import Json, suite
from tools.assets import Assets

Prompt = tuple[str, str, str, dict[str, str]]

BASIC: list[Prompt] = [
    (
        "apple",
        "object",
        "A red apple on a white table",
        {"Is there an apple?": "yes", "What colour is the fruit?": "red"},
    ),
    ("cat", "object", "A photograph of a cat sitting on a sofa", {"Is there a cat?": "yes", "Is there a dog?": "no"}),
    (
        "bicycle",
        "object",
        "A bicycle leaning against a brick wall",
        {"Is there a bicycle?": "yes", "Is there a car?": "no"},
    ),
    ("beach", "scene", "An empty sandy beach at sunset", {"Is the sea visible?": "yes", "Are there any people?": "no"}),
    ("cabin", "scene", "A wooden cabin in a snowy forest", {"Is there a cabin?": "yes", "Is it summer?": "no"}),
    (
        "blue-banana",
        "colour",
        "A bright blue banana on a grey background",
        {"Is there a banana?": "yes", "What colour is the fruit?": "blue"},
    ),
    (
        "car-and-house",
        "colour",
        "A yellow car parked in front of a green house",
        {"What colour is the car?": "yellow", "What colour is the house?": "green"},
    ),
    (
        "two-cups",
        "counting",
        "Exactly two white cups on a dark table",
        {"Are there exactly two cups?": "yes", "Are there three or more cups?": "no"},
    ),
    (
        "four-lemons",
        "counting",
        "Exactly four lemons in a row",
        {"Are there exactly four lemons?": "yes", "Are there five or more lemons?": "no"},
    ),
    (
        "dog-under-table",
        "position",
        "A dog lying under a wooden table",
        {"Is the dog under the table?": "yes", "Is the dog on top of the table?": "no"},
    ),
    (
        "sketch",
        "style",
        "A black and white pencil sketch of a lighthouse",
        {"Is there a lighthouse?": "yes", "Is it a colour photograph?": "no"},
    ),
    (
        "open-sign",
        "text",
        'A shop sign that says "OPEN"',
        {"Is there a sign?": "yes", "Which word is written?": "open"},
    ),
]
QUALITY: list[Prompt] = [
    (
        "watch",
        "detail",
        "A macro photograph of an open pocket watch, its brass gears in sharp focus",
        {"Are gears visible?": "yes", "Is the whole image blurred?": "no"},
    ),
    (
        "hand",
        "detail",
        "A photograph of one open human hand, palm towards the camera, on a plain background",
        {"Does the hand have exactly five digits?": "yes", "Is there more than one hand?": "no"},
    ),
    (
        "reflection",
        "lighting",
        "A red lighthouse reflected in a still lake at dawn",
        {"Is the lighthouse reflected in the water?": "yes", "Are there large waves?": "no"},
    ),
    (
        "candle",
        "lighting",
        "A single lit candle in a dark room, beside a glass of water",
        {"Is there a glass?": "yes", "Is there more than one candle?": "no"},
    ),
    (
        "three-solids",
        "colour",
        "A red cube, a green sphere and a blue cone on a white floor, studio lighting",
        {"What colour is the cube?": "red", "What colour is the sphere?": "green", "What colour is the cone?": "blue"},
    ),
    (
        "swapped-colours",
        "colour",
        "A purple carrot beside an orange aubergine on a chopping board",
        {"What colour is the carrot?": "purple", "What colour is the aubergine?": "orange"},
    ),
    (
        "six-eggs",
        "counting",
        "Exactly six brown eggs and one white egg on a black cloth, seen from above",
        {"Are there exactly seven eggs?": "yes", "Is more than one egg white?": "no"},
    ),
    (
        "left-right",
        "position",
        "A teapot on the left and a cactus on the right, on a shelf",
        {"Is the teapot left of the cactus?": "yes", "Is the cactus left of the teapot?": "no"},
    ),
    (
        "chair-on-piano",
        "position",
        "A wooden chair standing on top of a grand piano",
        {"Is there a piano?": "yes", "Is the chair standing on the floor?": "no"},
    ),
    (
        "poster",
        "text",
        'A travel poster of mountains with the title "NORTH RIDGE" in large letters',
        {"Are there mountains?": "yes", "What is the title?": "north ridge"},
    ),
    (
        "empty-street",
        "absence",
        "A city street at noon with no cars and no people",
        {"Is there a street?": "yes", "Are there any cars?": "no", "Are there any people?": "no"},
    ),
    (
        "stained-glass",
        "style",
        "A stained-glass window showing a fox under a crescent moon",
        {"Is it stained glass?": "yes", "Which animal is shown?": "fox", "Is the moon full?": "no"},
    ),
]


def _suite(description: str, prompts: list[Prompt], size: str, **settings: int) -> Json:
    cases = [
        {
            "id": name,
            "category": category,
            **({"priority": "P0"} if index == 0 else {}),
            "prompt": prompt,
            "size": size,
            **settings,
            "seed": 1001 + index,
            "questions": [{"question": question, "expected": expected} for question, expected in questions.items()],
        }
        for index, (name, category, prompt, questions) in enumerate(prompts)
    ]
    return suite(description, "imagegen", cases)


def build_basic(_: Assets) -> Json:
    return _suite("Simple image prompts at 512x512, with the server's own step count", BASIC, "512x512")


def build_quality(_: Assets) -> Json:
    return _suite("Demanding image prompts at 512x512 and 30 steps", QUALITY, "512x512", steps=30)


def build_sdxl(_: Assets) -> Json:
    return _suite("The same demanding prompts at SDXL's 1024x1024 and 40 steps", QUALITY, "1024x1024", steps=40)
