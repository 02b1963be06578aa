<?php

declare(strict_types=1);

namespace Drover;

use Drover\Exception\InvalidInput;

/** A whole payload or result that is already JSON, and is passed on without being encoded again. */
final class RawJson implements \JsonSerializable
{
    public readonly string $json;

    public function __construct(string $json)
    {
        // Unchecked text could close the payload and add job fields of its own.
        json_decode($json, true);
        if (json_last_error() !== JSON_ERROR_NONE) {
            throw new InvalidInput('RawJson needs one valid JSON value: ' . json_last_error_msg());
        }
        // Frames are lines, and in valid JSON a line break is only ever space between tokens.
        $this->json = strtr($json, "\r\n", '  ');
    }

    public function jsonSerialize(): never
    {
        throw new \JsonException('RawJson must be the whole payload or result, not a part of it');
    }
}
