<?php

declare(strict_types=1);

namespace Drover\Exception;

/** A job, URL or token is not valid. Nothing was stored, and repeating the call will not help. */
final class InvalidInput extends DroverException
{
}
