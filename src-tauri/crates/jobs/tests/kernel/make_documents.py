"""A cell that makes the documents which the reader is tried on."""

import zipfile
from pathlib import Path

import docx
import numpy as np
import pypdfium2
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image


def pdf(*objects, trailer=""):
    """With no table of offsets, which a reader then makes for itself."""
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF\n".encode()


drawing = "BT /F 12 Tf 20 200 Td (Dose: 4 mg/kg) Tj 0 -20 Td (Second line) Tj ET"
font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
    f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 400] /Contents 4 0 R /Resources {font} >>",
    f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
]
Image.new("L", (50, 50)).save("scan.pdf")
method = pypdfium2.PdfDocument(pdf(*objects))
method.import_pages(pypdfium2.PdfDocument("scan.pdf"))
method.new_page(100, 100)
method.save("outputs/method.pdf")
lock = f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >>"
Path("outputs/locked.pdf").write_bytes(pdf(*objects, lock, trailer="/Encrypt 5 0 R /ID [<33> <33>]"))

word = docx.Document()
word.add_heading("Method", 2)
count = word.add_paragraph("Plate 10")
count.add_run("3").font.superscript = True
for change, text in [("ins", "t> cells</w:t"), ("del", "delText> mice</w:delText")]:
    count._p.append(parse_xml(f"<w:{change} {nsdecls('w')}><w:r><w:{text}></w:r></w:{change}>"))
table = word.add_table(2, 3)
table.cell(0, 0).merge(table.cell(0, 1)).text = "Dose"
for (row, column), text in {(0, 2): "n", (1, 0): "1|2", (1, 1): "mg\nkg", (1, 2): "6"}.items():
    table.cell(row, column).text = text
word.add_paragraph("Weigh", "List Bullet")
part = "<m:{0}><m:r><m:t>{1}</m:t></m:r></m:{0}>".format
equation = parse_xml(f"<m:oMath {nsdecls('m')}><m:f>{part('num', 'dose')}{part('den', 'AUC')}</m:f></m:oMath>")
word.add_paragraph("CL = ")._p.append(equation)
word.save("outputs/method.docx")
with zipfile.ZipFile("outputs/sheet.xlsx", "w") as archive:
    archive.writestr("xl/workbook.xml", "")
with zipfile.ZipFile("outputs/bomb.docx", "w") as archive:
    archive.writestr("word/document.xml", "")
    archive.filelist[0].file_size = 1 << 30

red = Image.new("RGB", (40, 20), "red")
for ending in ["png", "gif", "bmp", "webp"]:
    red.save(f"outputs/red.{ending}")
turned = Image.Exif()
turned[0x0112] = 6
red.resize((4000, 1000)).save("outputs/turned.jpg", exif=turned)
Image.new("RGBA", (4, 4)).save("outputs/clear.png")
frames = [Image.fromarray(np.array(values, dtype=np.uint16)) for values in ([[0, 0]], [[1000, 3000]])]
frames[0].save("outputs/stack.tiff", save_all=True, append_images=frames[1:])
Image.new("1", (20_000, 10_000)).save("outputs/vast.tiff", compression="group4")
Image.fromarray(np.random.default_rng(0).integers(256, size=(1100, 1100, 3), dtype=np.uint8)).save("outputs/noise.bmp")
