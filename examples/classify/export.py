"""Writes an image classifier from Hugging Face into a folder, as ONNX: python export.py microsoft/resnet-50 FOLDER"""

import shutil
import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download

name, folder = sys.argv[1], Path(sys.argv[2])
model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
model.config.save_pretrained(folder)
shutil.copyfile(hf_hub_download(name, "preprocessor_config.json"), folder / "preprocessor_config.json")
torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), folder / "model.onnx")
