<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% macro style(id, name, paragraph, size, run="") %}
<w:style w:type="paragraph" w:styleId="{{ id }}"><w:name w:val="{{ name }}"/><w:basedOn w:val="Normal"/><w:qFormat/><w:pPr>{{ paragraph }}</w:pPr><w:rPr>{{ run }}<w:sz w:val="{{ size }}"/><w:szCs w:val="{{ size }}"/></w:rPr></w:style>
{% endmacro %}
<w:styles xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:docDefaults><w:rPrDefault><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial" w:cs="Arial"/><w:sz w:val="20"/><w:szCs w:val="20"/></w:rPr></w:rPrDefault><w:pPrDefault><w:pPr><w:spacing w:after="120" w:line="276" w:lineRule="auto"/></w:pPr></w:pPrDefault></w:docDefaults>
<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/><w:qFormat/></w:style>
{{ style("Title", "Title", '<w:keepNext/>', 30, "<w:b/>") }}
{{ style("Heading1", "heading 1", '<w:keepNext/><w:spacing w:before="320" w:after="100"/><w:outlineLvl w:val="0"/>', 25, "<w:b/>") }}
{{ style("Heading2", "heading 2", '<w:keepNext/><w:spacing w:before="200" w:after="80"/><w:outlineLvl w:val="1"/>', 21, "<w:b/>") }}
{{ style("Caption", "caption", '<w:spacing w:before="100" w:after="140"/>', 18) }}
{{ style("Quote", "Quote", '<w:ind w:left="360"/>', 20, '<w:color w:val="4B515A"/>') }}
{{ style("Note", "Note", '<w:spacing w:after="80"/>', 17, '<w:color w:val="4B515A"/>') }}
{{ style("Cell", "Cell", '<w:spacing w:before="30" w:after="30" w:line="240" w:lineRule="auto"/>', 17) }}
{{ style("Code", "Code", '<w:shd w:val="clear" w:color="auto" w:fill="F4F5F7"/><w:spacing w:line="240" w:lineRule="auto"/>', 15, '<w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/>') }}
<w:style w:type="table" w:styleId="Ruled"><w:name w:val="Ruled"/><w:tblPr><w:tblBorders><w:top w:val="single" w:sz="6"/><w:bottom w:val="single" w:sz="6"/></w:tblBorders><w:tblCellMar><w:left w:w="70" w:type="dxa"/><w:right w:w="70" w:type="dxa"/></w:tblCellMar></w:tblPr></w:style>
</w:styles>
