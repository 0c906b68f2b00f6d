"""Generic inputs for calibrating and validating a converted model."""

CALIBRATION_SENTENCES = (
    "The committee met on Tuesday to discuss next year's budget, but nothing was decided.",
    "Trains to the airport leave every twenty minutes from platform 4.",
    "I can't believe how cheap this was!!",
    "why does my laptop keep restarting? pls help",
    "Mix 200 g of flour with two eggs, then leave the dough for an hour in a warm place.",
    "Prof. Müller's team measured the glacier (see Table 2) and found that it had lost 12% of its mass.",
    "rain",
    "wooden bridge",
    "We lost the match, and nobody spoke on the way home.",
    "Thanks, that fixed it :)",
    "an oil painting of a harbour at night",
    "a close-up photo of a red bicycle",
)

CALIBRATION_HYPOTHESES = ("This text is about money.", "This is about travel.", "The writer is unhappy.")
