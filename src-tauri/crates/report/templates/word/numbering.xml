<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<w:numbering xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
{% for first, depth in lists %}
<w:abstractNum w:abstractNumId="{{ loop.index }}"><w:lvl w:ilvl="0"><w:start w:val="{{ 1 if first is none else first }}"/><w:numFmt w:val="{{ "bullet" if first is none else "decimal" }}"/><w:lvlText w:val="{{ "•" if first is none else "%1." }}"/><w:pPr><w:ind w:left="{{ 360 * depth }}" w:hanging="300"/></w:pPr></w:lvl></w:abstractNum>
{% endfor %}
{% for list in lists %}
<w:num w:numId="{{ loop.index }}"><w:abstractNumId w:val="{{ loop.index }}"/></w:num>
{% endfor %}
</w:numbering>
