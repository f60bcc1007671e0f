"""Why an action was not carried out. Every way in shows these as one sentence."""


class Refusal(Exception):
    """The sentence names the cause and the remedy; the code is for programs."""

    code = "refused"
    status = 400

    def __init__(self, sentence: str, code: str = "") -> None:
        super().__init__(sentence)
        self.code = code or self.code


class Invalid(Refusal):
    code = "invalid"


class Forbidden(Refusal):
    code = "forbidden"
    status = 403


class NotFound(Refusal):
    code = "not_found"
    status = 404


class Conflict(Refusal):
    code = "conflict"
    status = 409
