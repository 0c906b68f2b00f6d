import numpy as np
import pytest
from editors.image.synthetic_images import PLUMS, compute_colour_share, make_finding, make_image_context

from bee_audit.editors.image import ImageEditor
from bee_audit.editors.image.edit_context import ImageEditContext
from bee_audit.editors.image.inpainting import Inpainter
from bee_audit.editors.image.pixels import encode_pixels
from bee_audit.editors.protocol import UntestableError
from bee_audit.errors import InputError

diffusers = pytest.importorskip("diffusers")
pytestmark = pytest.mark.usefixtures("toy_shapes")


@pytest.fixture(scope="module")
def tiny_pipeline(tmp_path_factory):
    import torch
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    torch.manual_seed(0)
    letters = "abcdefghijklmnopqrstuvwxyz."
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    text = CLIPTextConfig(
        vocab_size=len(words), hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1
    )
    pipeline = diffusers.StableDiffusionInpaintPipeline(
        vae=diffusers.AutoencoderKL(block_out_channels=(8,), norm_num_groups=4),
        text_encoder=CLIPTextModel(text),
        tokenizer=CLIPTokenizer(
            vocab={word: index for index, word in enumerate(words)}, merges=[], model_max_length=48
        ),
        unet=diffusers.UNet2DConditionModel(
            sample_size=8,
            in_channels=9,
            block_out_channels=(8,),
            layers_per_block=1,
            down_block_types=("DownBlock2D",),
            up_block_types=("UpBlock2D",),
            norm_num_groups=4,
            cross_attention_dim=8,
            attention_head_dim=2,
        ),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    directory = tmp_path_factory.mktemp("pipeline")
    pipeline.save_pretrained(directory)
    return str(directory)


def test_inpainting_replaces_background_and_preserves_subject(tiny_pipeline):
    context = make_image_context()
    edit_context = ImageEditContext(context.dataset, context.encoder, context.embeddings, context.concept_detector)
    recipe = Inpainter(tiny_pipeline).create_addition(edit_context, "ball", "object")
    placebos = recipe.create_placebos()
    first, again, placebo = (
        change(36, np.random.default_rng(0))
        for change in (recipe.transform, recipe.transform, next(iter(placebos.values())))
    )
    assert len(placebos) == 12 and "ball" not in placebos
    assert np.array_equal(first, again) and not np.array_equal(first, placebo)
    assert (first == edit_context.get_pixels(36)).all(axis=2)[edit_context.get_subject(36).cutout_mask].mean() > 0.7
    assert compute_colour_share(encode_pixels(first), "forest") < 0.3


def test_a_painting_without_the_concept_is_dropped(tiny_pipeline):
    editor = ImageEditor(make_image_context(), inpainter=tiny_pipeline)
    with pytest.raises(UntestableError, match="nor the inpainting model"):
        editor.add_to_rows(make_finding("umbrella", "object"), PLUMS[:1], np.random.default_rng(0), placebos=1)


def test_a_directory_without_a_pipeline_is_refused(tmp_path):
    editor = ImageEditor(make_image_context(), inpainter=str(tmp_path))
    with pytest.raises(InputError, match="`inpainter`: cannot load"):
        editor.add_to_rows(make_finding("ball", "object"), PLUMS, np.random.default_rng(0), placebos=1)
