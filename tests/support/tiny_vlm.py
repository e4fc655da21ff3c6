"""A random model with SmolVLM's architecture, template and processor, for tiles of 32 pixels."""

from tests.support.tiny_model import make_tokenizer

TEMPLATE = (
    "<|im_start|>{% for m in messages %}{{ m.role | capitalize }}{{ ':' if m.content[0].type == 'image' else ': ' }}"
    "{% for part in m.content %}{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}"
    "<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)


def make_tiny_vlm(folder, keen=True):
    """When `keen`, it likes to write the image's own token, which would break a batch."""
    import torch
    from transformers import Idefics3Config, Idefics3ForConditionalGeneration, Idefics3ImageProcessor, Idefics3Processor

    marks = ["<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
    tokenizer = make_tokenizer(None, marks + [f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)])
    tokenizer.bos_token, tokenizer.eos_token = "<|im_start|>", "<end_of_utterance>"
    text = {"model_type": "llama", "vocab_size": len(tokenizer), "hidden_size": 64, "intermediate_size": 64}
    text |= {"num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 2048}
    text |= {"initializer_range": 0.1, "pad_token_id": tokenizer.pad_token_id}
    vision = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision |= {"image_size": 32, "patch_size": 8}
    image_token = tokenizer.convert_tokens_to_ids("<image>")
    torch.manual_seed(0)
    config = Idefics3Config(
        text_config=text, vision_config=vision, image_token_id=image_token, pad_token_id=tokenizer.pad_token_id
    )
    model = Idefics3ForConditionalGeneration(config)
    with torch.no_grad():
        # One constant feature works as a bias.
        model.get_input_embeddings().weight[:, 0] = 2.0
        model.lm_head.weight[:, 0] = 0.0
        model.lm_head.weight[tokenizer.pad_token_id :, 0] = -3.0
        model.lm_head.weight[[tokenizer.eos_token_id, *[image_token] * keen], 0] = 0.6
    model.save_pretrained(folder)
    pictures = Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    Idefics3Processor(pictures, tokenizer, image_seq_len=4, chat_template=TEMPLATE).save_pretrained(folder)
    return folder
