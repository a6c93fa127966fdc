"""What a report's sentences say of the things that they name: that they fail, or that they work."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from bot.intake.blocks import Block
from bot.intake.fields import EXAMPLE
from bot.intake.text import plain

Sense = Literal["fails", "works"] | None

_NOT = r"(?:n't|\bnot|\bcannot|\bno longer|\bnever|\bunable to|\bstop(?:s|ped))"
# The first alternative that matches wins, so negations come first.
_CUE = re.compile(
    rf"(?P<works>(?:{_NOT}|\bno|\bwithout|\bnothing) (?:any |an? |such |have |has |is |see |show |this |the "
    rf"|seem to ){{0,3}}"
    r"(?:fail|crash|broke|wrong|error|problem|issue|trouble|complain|happen|occur|affect|exception|reproduc"
    r"|bug|throw|rais|\w{1,40}(?-i:Error|Exception))\w*"
    r"|没有?(?:问题|报错)|不报错|問題(?:な|あり|は?ありま)|문제\s?없)"
    rf"|(?P<fails>{_NOT} (?:be |seem to |even )?(?:work|run|load|convert|import|compil|match|support|build"
    rf"|correct|pass|agree)\w*"
    r"|(?-i:(?<=[a-z])(?:Error|Exception)\b)"
    r"|\b(?:fail|crash|br(?:ea|o)k|wrong|incorrect|error|exception|segfault|(?<=segmentation )fault|abort"
    r"|throw|rais(?:e|ing)|reject"
    r"|refus|panic|regress|mismatch|garbage|inconsisten|diverg|unsupported|bug\b|bad\b|nans?(?![a-z])"
    r"|hang(?:s|ing)?\b|freez|stops\b|dies\b"
    r"|slow|differ(?:s|ent)\b|disagree|unexpected|all zeros|gives up|nonsense|corrupt|terminates"
    r"|(?:is|are) affected|is (?:this|that|it) (?:expected|intended)"
    r"|fall[ao]\b|falha|errad|erróne|errat|sbagliat|fehler|falsch|stürzt|absturz|schlägt|bricht|échou|échec"
    r"|erreur|plante|fau(?:x|sses?)\b|erro\b"
    r"|no (?:funciona|carga)|não (?:funciona|carrega)|non funziona|ne (?:fonctionne|marche) p"
    r"|funktioniert nicht|ошибк|падает|не работает|неверн|неправильн)\w*"
    r"|报错|错误|失败|崩溃|异常|不正常|不对|不一致|不正确|不行|无法|出错|不支持|不能|有问题|報錯|錯誤|失敗"
    r"|無法"
    r"|エラー|クラッシュ|落ち|動かな|動きません|動作しな|動作しません|できな|できません|めません|おかし|異な"
    r"|오류|실패|에러|다릅|다르|않|❌|✗|:x:)"
    r"|(?P<fine>\b(?:work(?:s|ed|ing)?|fine|ok(?:ay)?|correct(?:ly)?|right|succe(?:ed|ss)\w*|pass(?:es|ed)"
    r"|good|as expected|agrees?"
    r"|normally|properly|baseline|reference|oracle|ground truth|accepts|unaffected"
    r"|(?:can be|is) (?:executed|run) by|executes|runs"
    r"|downgrad\w+|(?:roll\w*|go\w*|went) back|revert\w*|staying on|funciona\w*|bien|funktioniert\w*|läuft"
    r"|korrekt|fonctionn\w+"
    r"|in ordnung|stimmt|richtig|corr?ec?t[oa]s?|correctement|funziona\w*|работа\w+|нормальн\w+"
    r"|правильн\w+)\b"
    r"|正常|正确|是对的|可以|成功|動作し|動き|動く|正し|정상|✅|✔|✓|:white_check_mark:|:heavy_check_mark:)",
    re.I,
)
# The end of a sentence, or a word of contrast.
_STATEMENT_END = re.compile(
    r"(?<!e\.g)(?<!i\.e)(?<!\bvs)[.!?](?:\s+|$)|[。\n]|"
    r";|->|→|, (?=since|seit|depuis|desde)|(?=\bthe version is)|"
    r"\b(?:but|while|whereas|however|(?:al)?though|yet|unlike|until|now|pero|mientras|aber|während|mais"
    r"|mas|но)\b|但是?|而|ですが|ますが|지만|[인는]데",
    re.I,
)
_PAUSE = re.compile(r",\s|,(?=[^\d])|、|\s(?:and|so|y|und|et|/)\s", re.I)
# What follows is what the failing thing is compared with, or is ruled out.
_COMPARED = re.compile(
    r"(?:\bthan|\bvs\.?|\bversus|\bagainst|\bcompared (?:to|with)"
    r"|\b(?:differ|diverg|deviat)\w* (?:\w+ ){0,2}from"
    r"|\b(?:inconsistent|mismatch\w*|disagrees?) (?:\w+ )?with|\bmatch(?:es)?"
    r"|\bunlike|\bnot(?: an?)?|\bhave no)(?: (?:the|that|those|of|on|in|with|from|what))* \W?$",
    re.I,
)
_CORRECTION = re.compile(
    r"\b(?:wrong|old|outdated|incorrect) (?:file|model|link|script|version|one|zip|snippet)"
    r"|\b(?:correction|typo|my mistake|my bad|oops)\b"
    r"|\b(?:correct(?:ed)?|right|updated|real) (?:file|model|link|script|version|one|zip|repro|snippet)"
    r"|\bre-?upload|\bmis(?:typed|read|spoke)"
    r"|\b(?:I(?:'m| am| was)?|it(?:'s| is)?|version is) actually\b|\bactually,? (?:I|it)\b"
    r"|\b(?:ignore|disregard) (?:the|my|that)|\buse this (?:one )?instead"
    r"|\b(?:edit|update)\W{0,3}:(?![^.]{0,80}\b(?:also|still|too|as well|same|fixed)\b)|传错|写错|更正|訂正",
    re.I,
)
_ADDRESS = re.compile(r"https?://[!-~]+")


class Clause(NamedTuple):
    text: str
    sense: Sense
    post: int
    by_reporter: bool

    def about(self, start: int) -> Sense:
        """What it says of the thing that is named at this position."""
        return "works" if _COMPARED.search(self.text[max(0, start - 60) : start]) else self.sense


def clauses_of(blocks: Sequence[Block]) -> list[Clause]:
    return [
        # Urgency is about the reporter's project: "the CPU is too slow for us" reports no fault.
        Clause(text, None if block.section == "urgency" else sense, block.post, block.by_reporter)
        for block in blocks
        if block.kind == "prose"
        for text, sense in judged(block.text)
    ]


def judged(prose: str) -> Iterator[tuple[str, Sense]]:
    """The clauses of some prose. One that says neither takes after its neighbour, as in a list."""
    for statement in _STATEMENT_END.split(EXAMPLE.sub(" ", _ADDRESS.sub(" ", plain(prose)))):
        parts = [(part, _sense(part)) for part in _PAUSE.split(statement)]
        current = next((sense for _, sense in parts if sense), None)
        for part, sense in parts:
            current = sense or current
            yield part, current


def corrected_posts(blocks: Sequence[Block]) -> set[int]:
    """The comments in which the reporter takes back something that they gave earlier."""
    return {
        b.post
        for b in blocks
        if b.post and b.by_reporter and b.kind == "prose" and _CORRECTION.search(b.text)
    }


def _sense(clause: str) -> Sense:
    kinds = {cue.lastgroup for cue in _CUE.finditer(clause)}
    return "fails" if "fails" in kinds else "works" if kinds else None
