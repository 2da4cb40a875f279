"""An agent as a user would write it, with a provider's own SDK and the variables that it reads by default.

Usage: relayed_agent.py API (streamed | whole)... For each, it calls its model until that asks for no tool.
"""

import base64
import os
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"what": {"type": "string"}}}


def source():
    return base64.b64encode(Path(os.environ["VHSITE_CELL_PICTURE"]).read_bytes()).decode()


def messages(streamed):
    import anthropic

    client = anthropic.Anthropic()
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": source()}}
    history = [{"role": "user", "content": [picture, {"type": "text", "text": "Go."}]}]
    while True:
        asked = {"model": "theirs", "max_tokens": 9000, "system": "Mine.", "messages": history}
        asked["tools"] = [{"name": "peek", "input_schema": SCHEMA}]
        if streamed:
            with client.messages.stream(**asked) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(**asked)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return reply.content[-1].text
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "Seen."} for call in calls]
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def chat(streamed):
    import openai

    client = openai.OpenAI()
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{source()}"}}
    history = [{"role": "system", "content": "Mine."}]
    history.append({"role": "user", "content": [picture, {"type": "text", "text": "Go."}]})
    while True:
        asked = {"model": "theirs", "messages": history}
        asked["tools"] = [{"type": "function", "function": {"name": "peek", "parameters": SCHEMA}}]
        if streamed:
            with client.chat.completions.stream(**asked) as stream:
                reply = stream.get_final_completion().choices[0].message
        else:
            reply = client.chat.completions.create(**asked).choices[0].message
        if not reply.tool_calls:
            return reply.content
        history.append(reply.model_dump(exclude_none=True))
        history += [{"role": "tool", "tool_call_id": call.id, "content": "Seen."} for call in reply.tool_calls]


def responses(streamed):
    import openai

    client = openai.OpenAI()
    picture = {"type": "input_image", "image_url": f"data:image/png;base64,{source()}"}
    history = [{"role": "user", "content": [picture, {"type": "input_text", "text": "Go."}]}]
    while True:
        tools = [{"type": "function", "name": "peek", "parameters": SCHEMA}]
        reply = client.responses.create(
            model="theirs", instructions="Mine.", input=history, tools=tools, stream=streamed
        )
        reply = list(reply)[-1].response if streamed else reply
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return reply.output_text
        history += [item.model_dump(exclude_none=True) for item in reply.output]
        history += [{"type": "function_call_output", "call_id": call.call_id, "output": "Seen."} for call in calls]


def gemini(streamed):
    from google import genai
    from google.genai import types

    client = genai.Client()
    tool = types.Tool(function_declarations=[types.FunctionDeclaration(name="peek", parameters_json_schema=SCHEMA)])
    picture = types.Part.from_bytes(data=base64.b64decode(source()), mime_type="image/png")
    history = [types.UserContent([picture, "Go."])]
    while True:
        asked = {"model": "theirs", "contents": history, "config": {"system_instruction": "Mine.", "tools": [tool]}}
        models = client.models
        chunks = list(models.generate_content_stream(**asked)) if streamed else [models.generate_content(**asked)]
        calls = [call for chunk in chunks for call in chunk.function_calls or []]
        if not calls:
            return "".join(chunk.text or "" for chunk in chunks)
        history += filter(None, (chunk.candidates[0].content for chunk in chunks))
        results = [types.Part.from_function_response(name=call.name, response={"output": "Seen."}) for call in calls]
        history.append(types.UserContent(results))


if __name__ == "__main__":
    import sys

    api, *ways = sys.argv[1:]
    print(" ".join(globals()[api](way == "streamed") for way in ways), end="")
